//go:build vm

package vm

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// disk is a guest's raw disk, which holds one ext4 file system. Use it only while the guest is off.
type disk struct {
	t    *testing.T
	path string
}

const blockSize = 4096

func copyDisk(t *testing.T, from string) disk {
	t.Helper()
	d := disk{t, t.TempDir() + "/disk"}
	run(t, program(nil, "cp", "--sparse=always", "--reflink=auto", from, d.path)).succeeded(t)
	return d
}

// debugfs runs one of its commands. It exits with 0 whatever happens, so any complaint after its banner is a failure.
func (d disk) debugfs(command string) string {
	d.t.Helper()
	r := run(d.t, qemuPeerProgram("sbin/debugfs", "-w", "-R", command, d.path))
	_, complaint, _ := strings.Cut(r.stderr, "\n")
	if complaint != "" {
		d.t.Fatalf("debugfs %s: %s", command, complaint)
	}
	return r.succeeded(d.t)
}

func (d disk) remove(path string) {
	d.t.Helper()
	d.debugfs("rm " + path)
}

func (d disk) create(path, text string) {
	d.t.Helper()
	d.debugfs("write " + tempFile(d.t, text) + " " + path)
}

// search reads every byte of the disk, and describes each block in which one of the texts begins.
func (d disk) search(texts []string) (places []string) {
	d.t.Helper()
	file, err := os.Open(d.path)
	check(d.t, err)
	defer file.Close()
	info, err := file.Stat()
	check(d.t, err)
	data, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	check(d.t, err)
	defer func() { check(d.t, syscall.Munmap(data)) }()

	for _, text := range texts {
		for start := 0; start < len(data); {
			distance := bytes.Index(data[start:], []byte(text))
			if distance < 0 {
				break
			}
			block := (start + distance) / blockSize
			places = append(places, fmt.Sprintf("%s in block %d of %s", text, block, d.ownerOf(block)))
			start = (block + 1) * blockSize
		}
	}
	return places
}

// ownerOf names the file that has a block.
func (d disk) ownerOf(block int) string {
	d.t.Helper()
	inode := lastWord(d.debugfs(fmt.Sprint("icheck ", block)))
	if inode == "found>" { // It printed "<block not found>".
		return "the free space"
	}
	return lastWord(d.debugfs("ncheck " + inode))
}

func lastWord(text string) string {
	words := strings.Fields(text)
	return words[len(words)-1]
}
