mkdir kafka
cat > kafka/extra.properties <<END
listeners=CLIENT://$server:$port,CONTROLLER://127.0.0.1:9093
controller.quorum.voters=1@127.0.0.1:9093
END
"$project/infra/kafka/run" "$port" kafka > /dev/null 2>&1 &
listening
