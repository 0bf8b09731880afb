# shellcheck shell=bash
# Shared by the recipes for test images, which pull nothing and so are built from packages.

# The caller's ENGINE (docker or podman) receives the image.
: "${ENGINE:?set ENGINE to docker or podman}"

need() {
  command -v "$1" >/dev/null || {
    echo "local images need \`$1\`; on Debian: apt-get install $2" >&2
    exit 1
  }
}

[ "$(id -u)" = 0 ] || {
  echo "local images are built as root, on Debian" >&2
  exit 1
}
need mmdebstrap mmdebstrap

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

# Unpacks Debian packages and what they depend on into $root. Configuring them would take minutes.
unpack() {
  mmdebstrap --quiet --variant=extract --include="$*" bookworm "$root"
  rm -rf "$root"/usr/share/{doc,man,locale} "$root"/var/{cache,lib}/apt
  mkdir -p "$root/tmp"
  echo 'root:x:0:0::/root:/bin/sh' >"$root/etc/passwd"
  echo 'root:x:0:' >"$root/etc/group"
}

# publish TAG ENTRYPOINT: turns $root into an image.
publish() {
  tar -C "$root" -cf "$work/root.tar" .
  "$ENGINE" import --change "ENTRYPOINT $2" \
    --change 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' "$work/root.tar" "$1" >/dev/null
}
