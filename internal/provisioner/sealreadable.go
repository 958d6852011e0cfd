package provisioner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file says what a sealed Ignition config's bundle still gives away. It names paths, units and accounts, and
// never contents, URLs or headers.

const (
	maxListedNames = 20
	maxListedBytes = 100
)

// listReadable returns a phrase for each kind of thing that stays in the config.
func listReadable(c *sealingView, isSealed []bool) []string {
	var readable []string
	add := func(what string, names []string) {
		if len(names) > 0 {
			readable = append(readable, what+": "+listNames(names))
		}
	}
	inlineFiles, remoteFiles := unsealedFiles(c, isSealed)
	add("the contents of files", inlineFiles)
	add("the URLs and headers of remote files, and so whatever those give", remoteFiles)
	add("the text of units and their drop-ins", unitsWithText(c))
	add("the password hashes of users", accountsWithHash(c.Passwd.Users))
	add("the password hashes of groups", accountsWithHash(c.Passwd.Groups))
	add("the keys of LUKS volumes, or their URLs and headers", volumesWithKey(c))
	inlineChildren, remoteChildren := childPositions(c)
	add("everything in merged configs", inlineChildren)
	add("the URLs and headers of merged configs, and so whatever those give", remoteChildren)
	if slices.ContainsFunc(c.Ignition.Security.TLS.CertificateAuthorities, entryResource.isRemote) {
		readable = append(readable, "the URLs and headers of certificate authorities")
	}
	if c.Ignition.Proxy.HTTPProxy+c.Ignition.Proxy.HTTPSProxy != "" {
		readable = append(readable, "the proxy's URL, with any password in it")
	}
	if len(c.KernelArguments.ShouldExist) > 0 {
		readable = append(readable, "the kernel arguments")
	}
	return append(readable, "any other setting, such as disks, folders, links, account names and public SSH keys")
}

func unsealedFiles(c *sealingView, isSealed []bool) (inline, remote []string) {
	for i, file := range c.Storage.Files {
		if isSealed[i] {
			continue
		}
		resources := append(file.appendedResources(), file.Contents)
		if slices.ContainsFunc(resources, entryResource.isRemote) {
			remote = append(remote, file.Path)
		}
		if slices.ContainsFunc(resources, func(r entryResource) bool { return r.source() != "" && !r.isRemote() }) {
			inline = append(inline, file.Path)
		}
	}
	return inline, remote
}

func unitsWithText(c *sealingView) []string {
	var names []string
	for _, unit := range slices.Concat(c.Systemd.Units, c.Networkd.Units) {
		if unit.Contents != "" || len(unit.Dropins) > 0 {
			names = append(names, unit.Name)
		}
	}
	return names
}

func accountsWithHash(accounts []accountEntry) []string {
	var names []string
	for _, account := range accounts {
		// These characters alone lock an account.
		if strings.Trim(account.PasswordHash, "*!") != "" {
			names = append(names, account.Name)
		}
	}
	return names
}

func volumesWithKey(c *sealingView) []string {
	var names []string
	for _, volume := range c.Storage.Luks {
		if volume.KeyFile.source() != "" {
			names = append(names, volume.Name)
		}
	}
	return names
}

func childPositions(c *sealingView) (inline, remote []string) {
	list := "merge"
	if isSpec2(c.Ignition.Version) {
		list = "append"
	}
	for i, child := range c.children() {
		position := fmt.Sprintf("ignition.config.%s[%d]", list, i)
		if child.isRemote() {
			remote = append(remote, position)
		} else {
			inline = append(inline, position)
		}
	}
	return inline, remote
}

// listNames joins the first few names, each cut short and made safe for a terminal, and counts the rest.
func listNames(names []string) string {
	var shown []string
	for _, name := range names[:min(len(names), maxListedNames)] {
		if len(name) > maxListedBytes {
			name = name[:maxListedBytes] + "..."
		}
		quoted := strconv.QuoteToASCII(name)
		// A message has backticks only around a field of the request.
		shown = append(shown, strings.ReplaceAll(quoted[1:len(quoted)-1], "`", `\x60`))
	}
	if len(names) > len(shown) {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-len(shown)))
	}
	return strings.Join(shown, ", ")
}
