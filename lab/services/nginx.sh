certificate
echo "user:$(openssl passwd -apr1 right)" > htpasswd
cat > nginx.conf <<END
pid $HOME/nginx.pid;
events { worker_connections 4096; }
http {
    access_log off;
    server {
        listen [::]:$port ipv6only=off $([ "${scheme:-}" = https ] && echo ssl);
        ssl_certificate $HOME/cert.pem;
        ssl_certificate_key $HOME/key.pem;
        keepalive_requests ${keepalive:-100};
        root $HOME/site;
        location /private { auth_basic lab; auth_basic_user_file $HOME/htpasswd; }
    }
}
END
nginx -e /dev/null -c "$HOME/nginx.conf"
listening
