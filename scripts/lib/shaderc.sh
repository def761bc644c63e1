# shellcheck shell=bash disable=SC2154
# Decides between an installed shaderc and building the bundled one. `setup.sh` sources it.

# `shared` or `static` for the one in SHADERC_LIB_DIR, or `bundled`. Scripts that are called inherit the answer.
export PUPIL_SHADERC_KIND=${PUPIL_SHADERC_KIND:-}

# Prints the folders where an installed shaderc may be, a line each.
shaderc_folders() {
    local glslc
    [ -z "${VULKAN_SDK:-}" ] || echo "$VULKAN_SDK/lib"
    [ -z "${CONDA_PREFIX:-}" ] || printf '%s\n' "$CONDA_PREFIX/lib" "$CONDA_PREFIX/Library/lib"
    ! command -v brew >/dev/null || echo "$(brew --prefix)/lib"
    ! glslc=$(command -v glslc) || echo "${glslc%/*/*}/lib"
    pkg-config --variable=libdir shaderc 2>/dev/null || true
    printf '%s\n' /opt/homebrew/lib /usr/local/lib
}

# Whether the probe, linked with these options of rustc's, runs and succeeds.
shaderc_passes_probe() {
    local work status=0
    work=$(mktemp -d)
    { rustc --edition 2024 scripts/lib/shaderc_probe.rs --out-dir "$work" "$@" && "$work/shaderc_probe"; } >/dev/null 2>&1 || status=1
    rm -rf "$work"
    return $status
}

# Prints how the shaderc in the folder $1 can be linked, or fails. No version number tells: it may stand beside an older glslang.
shaderc_kind() {
    local folder=$1 name runtime=()
    # In the order of the shaderc crate.
    for name in shaderc shaderc_shared; do
        [ -e "$folder/lib$name.so" ] || [ -e "$folder/lib$name.dylib" ] || continue
        if shaderc_passes_probe -L "$folder" -l "$name" -l SPIRV-Tools-shared -C "link-arg=-Wl,-rpath,$folder"; then
            echo shared
            return
        fi
        break
    done
    case $OSTYPE in
    linux*) runtime=(-l stdc++) ;;
    darwin*) runtime=(-l c++) ;;
    esac
    # Homebrew's has the validator only in this form.
    shaderc_passes_probe -L "$folder" -l static=shaderc_combined ${runtime[@]+"${runtime[@]}"} && echo static
}

# Takes the shaderc in SHADERC_LIB_DIR if that is set. Otherwise `--search` takes the first that will do, and `--no-search` none.
choose_shaderc() {
    [ -z "$PUPIL_SHADERC_KIND" ] || return 0
    local folder
    if [ -n "${SHADERC_LIB_DIR:-}" ]; then
        PUPIL_SHADERC_KIND=$(shaderc_kind "$SHADERC_LIB_DIR") && return
        say "SHADERC_LIB_DIR is $SHADERC_LIB_DIR, which has no shaderc of 2025.1 or later with SPIRV-Tools. Unset it to build one."
        exit 1
    fi
    while [ "$1" = --search ] && IFS= read -r folder; do
        compgen -G "$folder/*shaderc*" >/dev/null || continue
        if PUPIL_SHADERC_KIND=$(shaderc_kind "$folder"); then
            export SHADERC_LIB_DIR=$folder
            return
        fi
        say "The shaderc in $folder is older than 2025.1, or lacks SPIRV-Tools, so it is not used"
    done < <(shaderc_folders | awk '!seen[$0]++')
    PUPIL_SHADERC_KIND=bundled
    install_packages "${shaderc_packages[@]}"
}

# Runs the cargo command $1, with the shaderc that `choose_shaderc` took.
run_cargo() {
    local features=midi,microphone,speaker stamp=$target/shaderc-folder
    if [ "$PUPIL_SHADERC_KIND" = bundled ]; then
        cargo "$1" --locked "${@:2}"
        return
    fi
    # The shaderc crate would go on linking the folder of an earlier build.
    if [ -f "$stamp" ] && [ "$(cat "$stamp")" != "$SHADERC_LIB_DIR" ]; then
        cargo clean --quiet --release --package shaderc-sys
    fi
    mkdir -p "$target"
    echo "$SHADERC_LIB_DIR" >"$stamp"
    [ "$PUPIL_SHADERC_KIND" = shared ] || features+=,static-shaderc
    cargo "$1" --locked --no-default-features --features "$features" "${@:2}"
}
