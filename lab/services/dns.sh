awk 'NR % 3 { print "10.30.1." NR % 250, $1 ".lab" }' words > hosts
dnsmasq --conf-file=/dev/null --no-resolv --no-hosts --addn-hosts="$HOME/hosts" --local=/lab/ \
    --port="$port" --pid-file
listening
