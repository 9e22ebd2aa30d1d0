iperf3 -s -p "$port" > /dev/null &
listening
