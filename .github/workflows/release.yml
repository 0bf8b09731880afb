name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The older Ubuntu, as a binary needs the glibc that it was built with or a later one.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.95"
      - uses: mamba-org/setup-micromamba@v2
      - name: Check that the tag is the version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Build and try
        run: |
          repository=$(echo "ghcr.io/$GITHUB_REPOSITORY" | tr '[:upper:]' '[:lower:]')
          cargo xtask release --repository "$repository" --output dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: built
      - name: Gather the files
        # Every platform packs the same chart and manifest.
        run: |
          mkdir dist
          for folder in built/*; do
            (cd "$folder" && sha256sum --check --quiet SHA256SUMS)
            cp "$folder"/plimsoll-* dist
          done
          cd dist
          sha256sum plimsoll-* >SHA256SUMS
      - name: Push the image and the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            docker load --input "dist/plimsoll-$version-linux-$arch.image.tar.gz"
            docker tag "$image" "$image-$arch"
            docker push "$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          helm push "dist/plimsoll-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Publish the release
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes dist/*
