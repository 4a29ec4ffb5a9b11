# What Linux cannot check: Apple's Core ML and SDKs, and the Android build tools.
name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  apple:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
          cache: pip
      - name: Build and verify with Apple's predict
        run: |
          make build
          grep --quiet "Core ML on this host" build/mid/coreml/manifest.json
      - name: Build the Swift package, and run its self-test
        run: swift test --package-path build/mid/coreml/app/ios -Xswiftc -warnings-as-errors
      - name: Build the iOS sample
        run: >-
          xcodebuild build -project build/mid/coreml/app/ios/Sample/Sample.xcodeproj -scheme Sample
          -destination generic/platform=iOS CODE_SIGNING_ALLOWED=NO
      - name: Time each file
        run: .venv/bin/python -m edge.profile build/mid/coreml
      - name: Build and verify the file for the Neural Engine
        run: .venv/bin/python -m edge.build --tier mid --target coreml --accelerator npu
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: apple
          path: |
            build/build.log
            build/measurements
            build/mid/*/manifest.json

  android:
    runs-on: macos-15
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [tflite, executorch, onnx]
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
          cache: pip
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - uses: gradle/actions/setup-gradle@v5
        with:
          gradle-version: "9.1.0"
      - name: Build the bundle
        run: |
          make .venv/ready
          .venv/bin/python -m edge.build --tier mid --target "$TARGET"
      - name: Assemble the sample, with R8
        run: gradle --project-dir "build/mid/$TARGET/app/android" :sample:assembleRelease
