# shellcheck shell=sh
# Sourced by build and lint: installs the pinned tools into node_modules when they are not there yet.
if ! cmp -s package-lock.json node_modules/installed-lock.json; then
    echo "Installing package-lock.json into $PWD/node_modules" >&2
    npm ci --loglevel=error
    cp package-lock.json node_modules/installed-lock.json
fi
