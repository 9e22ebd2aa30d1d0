# Helpers for the service scripts, which run in the servers' namespace with a private /run.

listening() {
    until ss -Hltun "sport = :$port" | grep -q .; do sleep 0.1; done
}

certificate() {
    openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -keyout key.pem -out cert.pem 2>/dev/null
}

# The account exists only in this mount namespace. Its password is "right".
account() {
    { cat /etc/passwd; echo "user:x:4000:4000::$HOME/site:/bin/sh"; } > passwd
    echo "user:$(openssl passwd -6 right):19000::::::" > shadow
    mount --bind passwd /etc/passwd
    mount --bind shadow /etc/shadow
}
