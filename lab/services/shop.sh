$python -m lab.actors.shop &
listening
