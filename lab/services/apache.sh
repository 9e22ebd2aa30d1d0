cat > apache.conf <<END
LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule dir_module /usr/lib/apache2/modules/mod_dir.so
ServerName lab
Listen $port
User www-data
Group www-data
PidFile $HOME/apache.pid
ErrorLog /dev/null
DocumentRoot $HOME/site
MaxKeepAliveRequests ${keepalive:-100}
END
apache2 -d "$HOME" -f apache.conf
listening
