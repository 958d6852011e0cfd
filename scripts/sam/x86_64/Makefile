override GOARCH = amd64
include scripts/sam/build.mk
