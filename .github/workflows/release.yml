# Builds an archive for each system, and tries it on a fresh machine. A tag such as v0.1.0 gets a draft release with them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The program needs a C library as new as the one that it is built on.
          - { system: linux, runner: ubuntu-24.04, container: "rust:bookworm" }
          - { system: windows, runner: windows-2025 }
          - { system: macos, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      # shaderc's build makes paths that come close to Windows' limit.
      CARGO_TARGET_DIR: ${{ matrix.system == 'windows' && 'C:/t' || 'target' }}
    steps:
      - uses: actions/checkout@v4
      - name: Put MSVC and Ninja on the path
        if: matrix.system == 'windows'
        uses: ilammy/msvc-dev-cmd@v1
      - name: Keep Git's link.exe from hiding MSVC's
        if: matrix.system == 'windows'
        run: rm -f /usr/bin/link.exe
      - name: Package
        run: cp "$(scripts/package | tail -n 1 | tr -d '\r')" .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: pupil-*
          if-no-files-found: error

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux, runner: ubuntu-24.04, container: "debian:bookworm-slim" }
          - { system: windows, runner: windows-2025 }
          - { system: macos, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 30
    steps:
      - name: Install lavapipe
        if: matrix.system == 'linux'
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates mesa-vulkan-drivers
      - name: Install MoltenVK
        if: matrix.system == 'macos'
        run: brew install molten-vk
      - name: Install the Vulkan loader and lavapipe
        if: matrix.system == 'windows'
        uses: jakoch/install-vulkan-sdk-action@v1
        with:
          install_runtime: true
          install_lavapipe: true
          lavapipe_destination: C:\lavapipe
      # For an administrator, which the runner is, the loader ignores VK_DRIVER_FILES.
      - name: Register lavapipe
        if: matrix.system == 'windows'
        shell: pwsh
        run: |
          $manifest = (Get-ChildItem C:\lavapipe -Recurse -Filter lvp_icd.x86_64.json)[0].FullName
          reg add HKLM\SOFTWARE\Khronos\Vulkan\Drivers /v $manifest /t REG_DWORD /d 0 /f
          Add-Content $env:GITHUB_PATH "$env:VULKAN_SDK\runtime\x64"
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: trial
      - name: Unpack and use
        working-directory: trial
        run: |
          if [ "$RUNNER_OS" = Windows ]; then unzip -q pupil-*.zip; else tar -xzf pupil-*.tar.gz; fi
          bash ../scripts/lib/try-program "$PWD"/pupil-*/pupil*

  release:
    needs: test
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Attach the archives to a draft
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          # `cargo binstall` derives the tag from the version.
          ls pupil-"${GITHUB_REF_NAME#v}"-*
          sha256sum pupil-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes pupil-* SHA256SUMS
