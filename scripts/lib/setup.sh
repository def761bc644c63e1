# shellcheck shell=bash disable=SC2034
# Installs what the scripts beside this folder need. Sourced from the project's root.

# Tools that are not system packages go here.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/pupil-dev

target=${CARGO_TARGET_DIR:-$PWD/target}

build_packages=(gcc g++ libc6-dev pkg-config libasound2-dev curl ca-certificates)
shaderc_packages=(cmake ninja-build python3 git)
run_packages=(libvulkan1 mesa-vulkan-drivers libx11-xcb1 libxcursor1 libxi6 libxkbcommon-x11-0 libwayland-client0)
test_packages=(git ffmpeg xvfb xdotool x11-utils tmux procps python3-venv shellcheck glslang-tools weston chromium)
test_modules=(numpy safetensors pillow playwright wgpu)

as_root=(sudo)
[ "$(id -u)" != 0 ] || as_root=()

say() { printf '\n== %s\n' "$*" >&2; }

. scripts/lib/shaderc.sh

# A missing tool fails CI. Elsewhere it only skips what needs it.
skip() {
    if [ -n "${CI:-}" ]; then
        say "CI cannot go on: $*"
        exit 1
    fi
    say "SKIPPED: $*"
}

install_packages() {
    # macOS and Windows need other things than these; docs/installing.md lists them.
    if ! command -v apt-get >/dev/null; then
        [[ $OSTYPE != linux* ]] ||
            say "This is not Debian or Ubuntu. If the next step fails, install your system's equivalents of: $*"
        return
    fi
    local missing=() package
    for package in "$@"; do
        [ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Installing with apt: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Debian's own Rust is too old, so a missing or old one comes from rustup.
install_rust() {
    local needed found
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    found=$(rustc --version 2>/dev/null | cut -d' ' -f2 || true)
    if [ -n "$found" ] && [ "$(printf '%s\n' "$needed" "$found" | sort -V | head -n 1)" = "$needed" ]; then
        return
    fi
    say "Installing Rust with rustup, since Pupil needs $needed or later"
    if command -v rustup >/dev/null; then
        rustup toolchain install stable
        export RUSTUP_TOOLCHAIN=stable
    else
        curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
    fi
}

# Makes the virtual environment `$tools/$1`, with the packages that follow.
install_python() {
    local venv=$tools/$1
    shift
    grep -qxF -- "$*" "$venv/installed" 2>/dev/null && return
    say "Installing with pip, in $venv: $*"
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
    echo "$*" >>"$venv/installed"
}

# Makes the environment `$tools/$1`, with the packages from conda-forge that follow.
install_conda() {
    local prefix=$tools/$1
    shift
    [ "$(cat "$prefix/installed" 2>/dev/null)" != "$*" ] || return 0
    say "Installing from conda-forge, in $prefix: $*"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
    echo "$*" >"$prefix/installed"
}

# Takes conda-forge's build of the shaderc that the crate bundles.
install_shaderc() {
    install_conda shaderc shaderc=2025.3
    export SHADERC_LIB_DIR=$tools/shaderc/lib
    choose_shaderc --no-search
}

# Puts a Rust that has the libraries for Windows and macOS in front of the system's, with a target folder of its own.
install_cross_rust() {
    local version=1.96.0
    install_conda cross {rust,rust-src,rust-std-x86_64-pc-windows-msvc,rust-std-aarch64-apple-darwin}=$version actionlint
    target=$tools/cross-target
    export PATH=$tools/cross/bin:$PATH CARGO_TARGET_DIR=$target
}

# Makes `$tools/root`: the least of Debian, with lavapipe.
install_minimal_root() {
    [ ! -f "$tools/root/installed" ] || return 0
    install_packages mmdebstrap debian-archive-keyring
    say "Making a minimal Debian root, in $tools/root"
    "${as_root[@]}" rm -rf "$tools/root"
    mkdir -p "$tools"
    "${as_root[@]}" mmdebstrap --quiet --variant=essential --include=mesa-vulkan-drivers bookworm "$tools/root"
    "${as_root[@]}" touch "$tools/root/installed"
}

# Sets PUPIL_SLANGC. The Slang project's wheel has the compiler; the PyTorch that it asks for is not needed.
install_slangc() {
    install_python python --no-deps slangtorch==1.3.22
    PUPIL_SLANGC=$(find "$tools/python" -name slangc -type f | head -n 1)
    chmod +x "$PUPIL_SLANGC"
    export PUPIL_SLANGC
}

# Sets PUPIL_NVRTC to NVIDIA's wheels: the compiler, its headers, and the library that makes fatbins for the tests.
install_nvrtc() {
    install_python python --no-deps 'nvidia-cuda-nvrtc==13.0.*' 'nvidia-cuda-runtime==13.0.*' 'nvidia-nvfatbin==13.0.*'
    PUPIL_NVRTC=$(echo "$tools"/python/lib/python*/site-packages/nvidia/cu13)
    export PUPIL_NVRTC
}

# Sets `new_ffmpeg` to conda-forge's build, where that can be had. Its options differ from those of Debian's.
install_ffmpeg() {
    new_ffmpeg=$tools/ffmpeg/bin/ffmpeg
    if command -v micromamba >/dev/null; then
        install_conda ffmpeg 'ffmpeg>=9'
    else
        skip "micromamba is missing, so the newer ffmpeg is not tested"
        new_ffmpeg=
    fi
}

# Sets `old_lavapipe` and `new_lavapipe` to their manifests, where they can be had, and finds the validation layer.
install_drivers() {
    local prefix=$tools/vulkan layer=VkLayer_khronos_validation
    old_lavapipe=$(find /usr/share/vulkan/icd.d -name 'lvp_icd*.json' 2>/dev/null | head -n 1 || true)
    new_lavapipe=
    if ! command -v micromamba >/dev/null; then
        skip "micromamba is missing, so the newer lavapipe (ray tracing, cooperative matrices) is not tested"
        install_packages vulkan-validationlayers
        return
    fi
    install_conda vulkan 'mesa-lavapipe>=26' vulkan-validation-layers
    new_lavapipe=$(find "$prefix/share/vulkan/icd.d" -name 'lvp_icd*.json' | head -n 1)
    # The layer's manifest names its library without a path.
    mkdir -p "$prefix/layers"
    sed "s|\"lib$layer.so\"|\"$prefix/lib/lib$layer.so\"|" "$prefix/share/vulkan/explicit_layer.d/$layer.json" >"$prefix/layers/$layer.json"
    # It also needs a newer C++ library than the system's, which Pupil would otherwise load first.
    ln -sf "$prefix/lib/libstdc++.so.6" "$prefix/layers/"
    export VK_LAYER_PATH=$prefix/layers LD_LIBRARY_PATH=$prefix/layers${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# All that the tests use beside Pupil. It sets the variables of the functions that it calls.
install_test_tools() {
    install_packages "${run_packages[@]}" "${test_packages[@]}"
    install_drivers
    install_ffmpeg
    install_python python "${test_modules[@]}"
    install_slangc
    install_nvrtc
}
