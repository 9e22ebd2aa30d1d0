mariadb-install-db --no-defaults --datadir="$HOME/mariadb" --innodb-log-file-size=4M > /dev/null
printf '%s;\n' 'flush privileges' "create user user identified by 'right'" > start.sql
mariadbd --no-defaults --user=root --datadir="$HOME/mariadb" --socket="$HOME/mariadb.sock" --port="$port" \
    --skip-name-resolve --max-connect-errors=100000 --init-file="$HOME/start.sql" 2> /dev/null &
listening
