account
mkdir -p /run/vsftpd/empty
cat > vsftpd.conf <<END
listen_ipv6=YES
listen=NO
listen_port=$port
local_enable=YES
pam_service_name=vsftpd
seccomp_sandbox=NO
isolate=NO
isolate_network=NO
delay_failed_login=${delay:-1}
max_login_fails=${tries:-3}
END
vsftpd vsftpd.conf &
listening
