case "$talk" in *tls*) certificate ;; esac
$python -m lab.actors.talk serve &
until [ -e talk.ready ]; do sleep 0.1; done
