package provisioner

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"kindling/internal/agent"
	"kindling/internal/machine"
)

// This file knows which files a boot needs before the check-in. Sealed, such a file would come too late.

// Each of these continues a sentence about a file.
const (
	neededForDisks = "is needed to unlock or mount a disk, before the agent can run: " +
		"leave it unsealed, and bind a LUKS volume to a TPM or to Tang instead of a key file"
	neededForNetwork  = "is needed to reach the service over the network: leave it unsealed"
	neededForAccounts = "sets up accounts, as Ignition must before the agent can run: " +
		"leave it unsealed, and use SSH keys instead of passwords"
	neededAsUnit = "systemd reads before the agent can run: " +
		"move the secret into a file of its own, name that in EnvironmentFile= or LoadCredential=, and seal that"
	neededAtStart = "the system reads as it starts, before the agent can run: leave it unsealed"
	neededBySSH   = "sshd reads, and sshd never waits for the check-in: leave it unsealed"
	notOnDisk     = "is in a folder that does not last across a reboot: move it to /etc or /var"
)

const accountFiles = "/etc/passwd /etc/shadow /etc/group /etc/gshadow"

// earlyPlaces has the patterns of files that are needed early. The first that matches gives the cause.
var earlyPlaces = []struct{ causeAndFix, patterns string }{
	{neededForDisks, `/etc/luks/** /etc/cryptsetup-keys.d/** /etc/crypttab /etc/fstab /etc/mdadm.conf /etc/lvm/**
		/etc/multipath.conf /etc/iscsi/**`},
	{neededForNetwork, `/etc/systemd/network/** /etc/NetworkManager/** /etc/sysconfig/network-scripts/**
		/etc/network/** /etc/netplan/** /etc/nmstate/** /etc/wpa_supplicant/** /var/lib/iwd/**
		/etc/hostname /etc/hosts /etc/resolv.conf /etc/nsswitch.conf /etc/chrony.conf
		/etc/pki/ca-trust/** /etc/ssl/certs/*.pem /etc/ssl/certs/*.crt`},
	{neededForAccounts, accountFiles + " /etc/sysusers.d/**"},
	{neededAsUnit, "/etc/systemd/system/** /etc/systemd/user/** /usr/lib/systemd/** /usr/local/lib/systemd/**"},
	{neededBySSH, "/etc/ssh/sshd_config /etc/ssh/sshd_config.d/**"},
	{neededAtStart, `/etc/systemd/** /etc/machine-id /etc/selinux/** /etc/udev/** /etc/tmpfiles.d/**
		/etc/sysctl.conf /etc/sysctl.d/** /etc/modprobe.d/** /etc/modules-load.d/** /etc/ld.so.* /etc/ld.so.conf.d/**
		/etc/extensions/** /var/lib/extensions/** /etc/flatcar/** /boot/** /oem/** /usr/share/oem/**`},
	{notOnDisk, "/run/** /var/run/** /tmp/** /dev/** /proc/** /sys/**"},
}

// quadletEndings are those of the files from which Podman makes units, and of their drop-ins.
var quadletEndings = []string{
	".container", ".kube", ".pod", ".volume", ".network", ".image", ".build", ".artifact", ".conf",
}

// whyEarly returns the cause and the fix for a file that every boot needs early, and "" for any other.
func whyEarly(filePath string) string {
	isQuadlet := strings.Contains(filePath, "/containers/systemd/") &&
		slices.Contains(quadletEndings, path.Ext(filePath))
	if isQuadlet || strings.Contains(filePath, "/.config/systemd/") {
		return neededAsUnit
	}
	if machine.BelongsToAgent(filePath) {
		return "would replace a file of the agent: choose another path"
	}
	for _, place := range earlyPlaces {
		for pattern := range strings.FieldsSeq(place.patterns) {
			// Most patterns fail at their fixed beginning, which is quicker to compare.
			beginning, _, _ := strings.Cut(pattern, "*")
			if strings.HasPrefix(filePath, beginning) && matches(pattern, filePath) {
				return place.causeAndFix
			}
		}
	}
	return ""
}

// earlyNeeds is what one config makes its boot need early.
type earlyNeeds struct {
	// files has the cause and the fix, by path.
	files map[string]string
	// lateMounts are the folders at which Ignition mounts a file system that may be missing at the check-in.
	lateMounts map[string]bool
}

func findEarlyNeeds(configs []*sealingView, units configUnits) earlyNeeds {
	needs := earlyNeeds{files: map[string]string{}, lateMounts: map[string]bool{}}
	finder := unitFinder{bytesLeft: maxInlineBytes}
	for _, config := range configs {
		for _, file := range config.Storage.Files {
			if why := whyEarly(file.cleanPath()); why == neededForDisks || why == neededForNetwork {
				text := finder.unpack(userResource{file.Contents.source(), file.Contents.Compression})
				needs.addPathsIn(string(text), why)
			}
		}
		for _, unit := range config.Networkd.Units {
			needs.addPathsIn(unit.Contents, neededForNetwork)
		}
		needs.addLinkTargets(config)
		for _, filesystem := range config.Storage.Filesystems {
			if !isSpec2(config.Ignition.Version) {
				needs.lateMounts[path.Join("/", filesystem.Path)] = true
			}
		}
	}
	for _, folder := range units.earlyMountPoints() {
		delete(needs.lateMounts, path.Clean(folder))
	}
	needs.addPathsOfUnheldUnits(units)
	return needs
}

// addPathsIn notes every absolute path that a settings file names outside its comments.
func (n earlyNeeds) addPathsIn(text, causeAndFix string) {
	isSeparator := func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'=:,;<>|()`, r) }
	for line := range strings.Lines(text) {
		if isComment(line) {
			continue
		}
		for word := range strings.FieldsFuncSeq(line, isSeparator) {
			// systemd takes these before a path.
			word = strings.TrimLeft(word, "-@+!")
			if path.IsAbs(word) {
				n.files[word] = causeAndFix
			}
		}
	}
}

func isComment(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";")
}

func (n earlyNeeds) addLinkTargets(config *sealingView) {
	for _, link := range config.Storage.Links {
		linkPath, target := path.Join("/", link.Path), path.Join("/", link.Target)
		if link.Hard {
			n.files[target] = "is the target of a hard link, so Ignition needs it: make the link symbolic"
			continue
		}
		if !path.IsAbs(link.Target) {
			target = path.Join(path.Dir(linkPath), link.Target)
		}
		if why := whyEarly(linkPath); why != "" && why != notOnDisk {
			n.files[target] = "is the target of a link that " + why
		}
	}
}

func (n earlyNeeds) addPathsOfUnheldUnits(units configUnits) {
	for _, name := range units.notHeldWhenSealed() {
		why := fmt.Sprintf("is named by %s, and that unit does not wait for the check-in: leave the file unsealed, "+
			"or give the unit After=%s if neither the network nor sshd needs it", name, agent.CheckinUnit)
		for key, words := range units[name].settings {
			if !isComment(key) && key != "Description" && key != "Documentation" {
				n.addPathsIn(strings.Join(words, " "), why)
			}
		}
	}
}

// earlyMountPoints returns the folders that the config's mount units mount before the check-in.
func (units configUnits) earlyMountPoints() []string {
	var folders []string
	for name, unit := range units {
		later := slices.Concat(unit.settings["Before"], unit.settings["WantedBy"], unit.settings["RequiredBy"])
		isEarly := slices.Contains(later, "local-fs.target") ||
			slices.Contains(unit.settings["Before"], agent.CheckinUnit)
		if isEarly && strings.HasSuffix(name, ".mount") {
			folders = append(folders, strings.Join(unit.settings["Where"], " "))
		}
	}
	return folders
}

// check returns an error, which continues a sentence about the file, if the file would come too late.
func (n earlyNeeds) check(filePath string) error {
	if why := whyEarly(filePath); why != "" {
		return errors.New(why)
	}
	if why := n.files[filePath]; why != "" {
		return errors.New(why)
	}
	for folder := path.Dir(filePath); folder != "/"; folder = path.Dir(folder) {
		if n.lateMounts[folder] {
			return errors.New("is on one of storage.filesystems that may not be mounted at the check-in: " +
				"add a mount unit with RequiredBy=local-fs.target or Before=" + agent.CheckinUnit)
		}
	}
	return nil
}

// warnOfEarlyReaders names what may look for a sealed file before it is written.
func warnOfEarlyReaders(files []sealedFile, units configUnits) []string {
	var warnings []string
	services := slices.DeleteFunc(units.notHeldWhenSealed(), func(name string) bool {
		return !strings.HasSuffix(name, ".service") || slices.Contains(accessUnits, templateOf(name))
	})
	if len(services) > 0 {
		warnings = append(warnings, fmt.Sprintf("these services may start before the sealed files are written: %s; "+
			"give After=%s to each that reads one, unless the network needs it",
			listNames(services), agent.CheckinUnit))
	}
	if slices.ContainsFunc(files, func(f sealedFile) bool { return matches("/etc/ssh/ssh_host_*", f.path) }) {
		warnings = append(warnings, "sshd does not wait for the check-in, so it starts with a host key of its own: "+
			"seal the public key with the private one, and have a service of the config restart sshd")
	}
	return warnings
}
