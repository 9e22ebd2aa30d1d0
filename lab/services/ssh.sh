account
mkdir /run/sshd
ssh-keygen -q -N '' -t "${key:-ed25519}" -f host_key
/usr/sbin/sshd -f /dev/null -h "$HOME/host_key" -p "$port" -o "MaxAuthTries ${tries:-6}" \
    -o "UsePAM ${pam:-no}" -o 'KbdInteractiveAuthentication no' -o 'MaxStartups 100' \
    -o 'Subsystem sftp internal-sftp' -o 'PidFile none'
mkdir client
printf 'StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nPort %s\nUser user\n' "$port" > client/ssh
listening
