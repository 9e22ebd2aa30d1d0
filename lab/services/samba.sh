account
mkdir samba
mount -t tmpfs lab /var/log
cat > smb.conf <<END
[global]
smb ports = $port
server min protocol = NT1
ntlm auth = yes
load printers = no
private dir = $HOME/samba
state directory = $HOME/samba
cache directory = $HOME/samba
[site]
path = $HOME/site
END
mkdir /run/samba /var/log/samba
printf 'right\nright\n' | smbpasswd -c smb.conf -s -a user
smbd -s "$HOME/smb.conf"
listening
