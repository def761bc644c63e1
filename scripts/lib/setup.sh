# shellcheck shell=bash disable=SC2034
# Installs what the scripts beside this folder need. Sourced from the project's root.

# Tools that are not system packages go here.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/pupil-dev

export CMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE:-$PWD/scripts/lib/shaderc.cmake}

build_packages=(build-essential cmake ninja-build python3 pkg-config libasound2-dev curl ca-certificates)
run_packages=(libvulkan1 mesa-vulkan-drivers libx11-xcb1 libxcursor1 libxi6 libxkbcommon-x11-0 libwayland-client0 ffmpeg)
test_packages=(git xvfb xdotool x11-utils tmux procps python3-venv shellcheck glslang-tools weston chromium)
test_modules=(numpy safetensors pillow playwright wgpu)

say() { printf '\n== %s\n' "$*" >&2; }

# Runs the cargo command $1. With SHADERC_LIB_DIR set, it links the shaderc there and builds none.
run_cargo() {
    if [ -n "${SHADERC_LIB_DIR:-}" ]; then
        cargo "$1" --locked --no-default-features --features midi,microphone,speaker "${@:2}"
    else
        cargo "$1" --locked "${@:2}"
    fi
}

# A missing tool fails CI. Elsewhere it only skips what needs it.
skip() {
    if [ -n "${CI:-}" ]; then
        say "CI cannot go on: $*"
        exit 1
    fi
    say "SKIPPED: $*"
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian or Ubuntu. If the next step fails, install your system's equivalents of: $*"
        return
    fi
    local missing=() package root=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Installing with apt: ${missing[*]}"
    [ "$(id -u)" = 0 ] || root=(sudo)
    "${root[@]}" apt-get update -qq
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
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

# Sets SHADERC_LIB_DIR to conda-forge's build of the version that the crate bundles.
install_shaderc() {
    local prefix=$tools/shaderc
    if [ ! -f "$prefix/lib/libshaderc.so" ]; then
        say "Installing from conda-forge, in $prefix: shaderc"
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge shaderc=2025.3
    fi
    # An rpath, since a search path would also hand these libraries to the drivers' and the tests' other programs.
    export SHADERC_LIB_DIR=$prefix/lib RUSTFLAGS="${RUSTFLAGS:-} -C link-arg=-Wl,-rpath,$prefix/lib"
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
    [ ! -x "$new_ffmpeg" ] || return 0
    if command -v micromamba >/dev/null; then
        say "Installing from conda-forge, in $tools/ffmpeg: ffmpeg"
        micromamba create --yes --quiet --prefix "$tools/ffmpeg" --channel conda-forge 'ffmpeg>=9'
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
    if [ ! -f "$prefix/lib/lib$layer.so" ]; then
        if ! command -v micromamba >/dev/null; then
            skip "micromamba is missing, so the newer lavapipe (ray tracing, cooperative matrices) is not tested"
            install_packages vulkan-validationlayers
            return
        fi
        say "Installing from conda-forge, in $prefix: mesa-lavapipe vulkan-validation-layers"
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge 'mesa-lavapipe>=26' vulkan-validation-layers
    fi
    new_lavapipe=$(find "$prefix/share/vulkan/icd.d" -name 'lvp_icd*.json' | head -n 1)
    # The layer's manifest names its library without a path.
    mkdir -p "$prefix/layers"
    sed "s|\"lib$layer.so\"|\"$prefix/lib/lib$layer.so\"|" "$prefix/share/vulkan/explicit_layer.d/$layer.json" >"$prefix/layers/$layer.json"
    # It also needs a newer C++ library than the system's, which Pupil would otherwise load first.
    ln -sf "$prefix/lib/libstdc++.so.6" "$prefix/layers/"
    export VK_LAYER_PATH=$prefix/layers LD_LIBRARY_PATH=$prefix/layers${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}
