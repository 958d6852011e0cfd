override GOARCH = arm64
include scripts/sam/build.mk
