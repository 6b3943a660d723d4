# shellcheck shell=bash
# unpack SUITE PACKAGE [PATTERN...]: enters the upstream source of a Debian package, from this machine's mirror.
unpack() {
  local archive apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/$1.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$PWD/$1" -o "Dir::Cache=$PWD/$1" -o APT::Sandbox::User="$(id -un)")
  if [[ ! -d $2 ]]; then
    mkdir -p "$1/partial"
    # shellcheck disable=SC2016 # apt's own variable
    echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
      "$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sort -u | tail -n 1) $1 main" >"$1.list"
    "${apt[@]}" update
    "${apt[@]}" source --tar-only --download-only "$2"
    archive=$(find . -maxdepth 1 -name "$2_*.orig.tar.?z")
    mkdir "$2"
    tar -xf "$archive" -C "$2" --strip-components 1 --wildcards "${@:3}"
  fi >&2
  cd "$2" || exit
}
