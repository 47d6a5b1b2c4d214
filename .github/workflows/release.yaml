# Pushing a tag such as v1.2.3 publishes the packages as a release, and the image to ghcr.io.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      image: ${{ steps.image.outputs.name }}
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag is the program's version
        run: |
          if ! grep -qF "project(gyre VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt; then
            echo "::error::CMakeLists.txt does not have the version $GITHUB_REF_NAME"
            exit 1
          fi
      - name: Name the image, in lower case
        id: image
        run: echo "name=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  packages:
    needs: version
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        debian: [12, 13]
    runs-on: ${{ matrix.runner }}
    container: debian:${{ matrix.debian }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: ./dev package
      - name: Install the .deb, and run both packages
        run: |
          apt-get install -y --no-install-recommends ./build/packages/gyre_*.deb
          gyre checkconfig --strict -c /etc/gyre/config.yaml
          tar -xzf build/packages/gyre-*.tar.gz -C /opt --strip-components=1
          /opt/bin/gyre checkconfig --strict -c /etc/gyre/config.yaml
      - name: Keep one tarball for each architecture
        if: matrix.debian != 12
        run: rm build/packages/gyre-*.tar.gz
      - uses: actions/upload-artifact@v6
        with:
          name: packages-${{ matrix.runner }}-${{ matrix.debian }}
          path: build/packages/
          if-no-files-found: error

  images:
    needs: version
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - name: Build the image
        run: >-
          docker build --file docker/Dockerfile --tag gyre
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - name: Start it as Centrifugo is started
        run: |
          docker run --detach --name gyre gyre sh -c 'centrifugo genconfig && exec centrifugo -c config.json'
          trap 'docker logs gyre' EXIT
          timeout 30 sh -c 'until docker exec gyre gyre-healthcheck; do sleep 1; done'
          docker exec gyre wget --spider -q http://localhost:8000/health
      - run: docker save --output "image-$(dpkg --print-architecture).tar" gyre
      - uses: actions/upload-artifact@v6
        with:
          name: image-${{ matrix.runner }}
          path: image-*.tar
          retention-days: 1

  # Nothing is published unless everything was built.
  publish:
    needs: [version, packages, images]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_REPO: ${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.version.outputs.image }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Push one image for both architectures
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for architecture in amd64 arm64; do
            docker load --input "image-$architecture.tar"
            docker tag gyre "$IMAGE:$GITHUB_REF_NAME-$architecture"
            docker push "$IMAGE:$GITHUB_REF_NAME-$architecture"
          done
          tags=(--tag "$IMAGE:$GITHUB_REF_NAME")
          # A fix for an older version must not take the place of a newer one.
          newest=$(gh release list --json tagName --jq '.[].tagName' | cat - <(echo "$GITHUB_REF_NAME") | sort -V | tail -n 1)
          if [[ $newest == "$GITHUB_REF_NAME" ]]; then tags+=(--tag "$IMAGE:latest"); fi
          docker buildx imagetools create "${tags[@]}" "$IMAGE:$GITHUB_REF_NAME"-{amd64,arm64}
      - name: Create the release
        run: |
          sha256sum gyre_*.deb gyre-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag \
            --notes "The image is \`$IMAGE:$GITHUB_REF_NAME\`. CHANGELOG.md has the changes and the upgrade steps." \
            gyre_*.deb gyre-*.tar.gz SHA256SUMS
