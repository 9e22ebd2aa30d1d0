programs=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1)
install -d -o postgres postgres /run/postgresql
echo right > password
runuser -u postgres -- "$programs/initdb" -D postgres -U user --pwfile password -A "${auth:-md5}" -N > /dev/null
echo "host all all all ${auth:-md5}" >> postgres/pg_hba.conf
runuser -u postgres -- "$programs/pg_ctl" -D postgres -o "-h '*' -p $port -F" -l /dev/null start
PGPASSWORD=right pgbench -iq -p "$port" -U user postgres
