# shellcheck shell=bash
# For tests/run.sh and .ci/run, which source it from the project's root.

conda_prefix="$PWD/target/conda"
export PATH="$PATH:/usr/sbin:$conda_prefix/bin"

# Whether any of these programs is installed.
have() {
  local program
  for program in "$@"; do
    command -v "$program" >/dev/null && return 0
  done
  return 1
}

as_root() {
  if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

# install apt=NAME brew=NAME conda=NAME: uses the first of these managers that the machine has.
install() {
  local choice package conda
  conda=$(command -v micromamba mamba conda | head -n 1) || true
  for choice in "$@"; do
    package=${choice#*=}
    case $choice in
      apt=*)
        have apt-get || continue
        echo "Installing $package with apt-get" >&2
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$package" >/dev/null
        ;;
      brew=*)
        have brew || continue
        echo "Installing $package with Homebrew" >&2
        brew install "$package"
        ;;
      conda=*)
        [[ -n $conda ]] || continue
        echo "Installing $package from conda-forge into $conda_prefix" >&2
        local verb=create
        [[ -d $conda_prefix ]] && verb=install
        "$conda" "$verb" -y -q -p "$conda_prefix" --override-channels -c conda-forge "$package"
        ;;
    esac
    return
  done
  echo "Found no package manager for any of: $*. Install it yourself, and run this again." >&2
  return 1
}

# Installs packages into the project's own Python environment, target/python.
install_python_packages() {
  if [[ ! -x target/python/bin/pip ]]; then
    python3 -m venv target/python || { install apt=python3-venv && python3 -m venv target/python; }
  fi
  target/python/bin/pip install --quiet --disable-pip-version-check "$@"
}
