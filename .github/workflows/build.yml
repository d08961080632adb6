name: Test and build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # An old release, because a bundle requires at least the glibc version of its builder.
          - os: ubuntu-22.04
            self-test: xvfb-run -a build/frozen/RegDesk/regdesk self-test --on-screen
          - os: windows-latest
            self-test: build/frozen/RegDesk/regdesk.com self-test --on-screen
          - os: macos-latest
            self-test: build/frozen/RegDesk.app/Contents/MacOS/regdesk self-test --on-screen
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      SHOULD_SIGN: ${{ secrets.MACOS_CERTIFICATE != '' && github.event_name != 'pull_request' }}
    steps:
      - name: Preserve line endings, which the fixtures depend on
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version

      - name: Install Linux tools
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq --no-install-recommends libreoffice-calc poppler-utils xvfb xauth
      - name: Install Windows tools
        if: runner.os == 'Windows'
        run: choco install nsis --yes --no-progress

      - name: Test
        run: python start.py test

      - name: Import the signing certificate
        if: runner.os == 'macOS' && env.SHOULD_SIGN == 'true'
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
        run: |
          keychain=$RUNNER_TEMP/signing.keychain-db
          keychain_password=$(uuidgen)
          base64 --decode <<<"$CERTIFICATE" >"$RUNNER_TEMP/certificate.p12"
          security create-keychain -p "$keychain_password" "$keychain"
          security set-keychain-settings -lut 7200 "$keychain"
          security unlock-keychain -p "$keychain_password" "$keychain"
          security import "$RUNNER_TEMP/certificate.p12" -P "$PASSWORD" -A -f pkcs12 -k "$keychain"
          security set-key-partition-list -S apple-tool:,apple: -k "$keychain_password" "$keychain" >/dev/null
          security list-keychains -d user -s "$keychain"
          rm "$RUNNER_TEMP/certificate.p12"

      - name: Build, self-test and package
        env:
          MACOS_SIGNING_IDENTITY: ${{ runner.os == 'macOS' && env.SHOULD_SIGN == 'true' && secrets.MACOS_SIGNING_IDENTITY || '' }}
          APPLE_ID: ${{ runner.os == 'macOS' && env.SHOULD_SIGN == 'true' && secrets.APPLE_ID || '' }}
          APPLE_TEAM_ID: ${{ runner.os == 'macOS' && env.SHOULD_SIGN == 'true' && secrets.APPLE_TEAM_ID || '' }}
          APPLE_APP_PASSWORD: ${{ runner.os == 'macOS' && env.SHOULD_SIGN == 'true' && secrets.APPLE_APP_PASSWORD || '' }}
        run: python packaging/build.py
      - name: Self-test in a real window
        shell: bash
        run: ${{ matrix.self-test }}
      - name: Install and uninstall
        if: runner.os == 'Windows'
        run: python packaging/windows/check_installer.py

      - uses: actions/upload-artifact@v7
        with:
          name: RegDesk-${{ runner.os }}
          path: dist/*
          if-no-files-found: error
