redis-server --port "$port" --requirepass right --save '' > /dev/null &
listening
