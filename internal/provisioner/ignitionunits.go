package provisioner

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/vincent-petithory/dataurl"
)

// This file finds the systemd units of a user's Ignition config. It never fails: what it cannot
// read, such as a child that Ignition has yet to download, has no units.

// userConfig has the fields that can hold a unit. They are the same in every spec.
type userConfig struct {
	Ignition struct {
		Config struct {
			Append, Merge []userResource
			Replace       userResource
		}
	}
	Storage struct {
		Files []struct {
			Path     string
			Contents userResource
		}
	}
	Systemd struct {
		Units []struct {
			Name, Contents string
			Mask           bool
			Dropins        []struct{ Contents string }
		}
	}
}

type userResource struct {
	Source, Compression string
}

// configUnit is what a config says of one unit.
type configUnit struct {
	// settings has the words of each key's values, from the unit and its drop-ins.
	settings map[string][]string
	// defined is false for a unit of the image that the config only enables or extends.
	defined     bool
	isContainer bool
}

// configUnits is a config's units by name.
type configUnits map[string]*configUnit

// maxInlineBytes bounds what is unpacked for one config, however its children are nested and compressed.
const maxInlineBytes = 8 * MaxConfig

// maxUnitName leaves room, in a file name, for the ".d" of the unit's drop-in directory.
const maxUnitName = 253

// userManager runs each user's own units, which cannot be ordered after one of the system's.
const userManager = "user@.service"

var (
	unitName      = regexp.MustCompile(`^[\w:@\\][\w:.@\\-]*\.[a-z]+$`)
	unitPath      = regexp.MustCompile(`^/etc/systemd/system/([^/]+?)(\.d/[^/]+\.conf)?$`)
	quadletPath   = regexp.MustCompile(`^/etc/containers/systemd/.*\.(container|kube|pod)$`)
	rootlessPath  = regexp.MustCompile(`(^/etc/containers/systemd/users|/\.config/containers/systemd)/`)
	runtimeInExec = regexp.MustCompile(`(^|[/"'@:+!-])(podman|docker|nerdctl)$`)
)

type unitFinder struct {
	units     configUnits
	bytesLeft int64
	// overlapsAgent is true if the config has a file or a unit that may be one of the agent's.
	overlapsAgent bool
}

func findUnits(config []byte) configUnits { return searchConfig(config).units }

func searchConfig(config []byte) unitFinder {
	finder := unitFinder{units: configUnits{}, bytesLeft: maxInlineBytes}
	finder.readConfig(config)
	return finder
}

func (f *unitFinder) readConfig(data []byte) {
	var c userConfig
	if json.Unmarshal(data, &c) != nil {
		return
	}
	children := c.Ignition.Config
	if children.Replace.Source != "" {
		f.readConfig(f.unpack(children.Replace))
		return
	}
	for _, unit := range c.Systemd.Units {
		f.noteOverlap(unit.Name)
		if unit.Mask {
			continue
		}
		f.add(unit.Name, parseUnit(unit.Contents, unit.Contents != ""))
		for _, dropIn := range unit.Dropins {
			f.add(unit.Name, parseUnit(dropIn.Contents, false))
		}
	}
	for _, file := range c.Storage.Files {
		f.noteOverlap(file.Path)
		f.readFile(file.Path, file.Contents)
	}
	for _, child := range slices.Concat(children.Append, children.Merge) {
		f.readConfig(f.unpack(child))
	}
}

func (f *unitFinder) noteOverlap(name string) {
	f.overlapsAgent = f.overlapsAgent || strings.Contains(name, "kindling")
}

func (f *unitFinder) readFile(filePath string, contents userResource) {
	if match := unitPath.FindStringSubmatch(filePath); match != nil {
		text := string(f.unpack(contents))
		isDropIn := match[2] != ""
		f.add(match[1], parseUnit(text, !isDropIn && text != ""))
	} else if rootlessPath.MatchString(filePath) {
		f.add(userManager, configUnit{defined: true, isContainer: true})
	} else if quadletPath.MatchString(filePath) {
		quadlet := parseUnit(string(f.unpack(contents)), true)
		quadlet.isContainer = true
		f.add(quadletService(filePath, quadlet), quadlet)
	}
}

// quadletService returns the name of the service that Podman makes from a file.
func quadletService(filePath string, quadlet configUnit) string {
	if names := quadlet.settings["ServiceName"]; len(names) > 0 {
		return names[len(names)-1] + ".service"
	}
	name := strings.TrimSuffix(path.Base(filePath), path.Ext(filePath))
	if path.Ext(filePath) == ".pod" {
		return name + "-pod.service"
	}
	return name + ".service"
}

// add joins a unit or a drop-in with what is known. It drops a name that is not safe to write into a unit.
func (f *unitFinder) add(name string, part configUnit) {
	if len(name) > maxUnitName || !unitName.MatchString(name) {
		return
	}
	if f.units[name] == nil {
		f.units[name] = &configUnit{settings: map[string][]string{}}
	}
	unit := f.units[name]
	unit.defined = unit.defined || part.defined
	unit.isContainer = unit.isContainer || part.isContainer
	for key, words := range part.settings {
		unit.settings[key] = append(unit.settings[key], words...)
	}
}

// unpack returns an inline resource's contents, and nothing for any other.
func (f *unitFinder) unpack(r userResource) []byte {
	inline, err := dataurl.DecodeString(r.Source)
	if err != nil {
		return nil
	}
	var contents io.Reader = bytes.NewReader(inline.Data)
	if r.Compression == "gzip" {
		contents, err = gzip.NewReader(contents)
		if err != nil {
			return nil
		}
	}
	data, _ := io.ReadAll(io.LimitReader(contents, f.bytesLeft)) // Ignition itself will refuse what is damaged.
	f.bytesLeft -= int64(len(data))
	return data
}

// parseUnit ignores sections, since the keys that matter here are each in one alone.
func parseUnit(text string, defined bool) configUnit {
	unit := configUnit{settings: map[string][]string{}, defined: defined}
	joined := strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(text)
	for line := range strings.Lines(joined) {
		key, value, _ := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		unit.settings[key] = append(unit.settings[key], strings.Fields(value)...)
	}
	unit.isContainer = slices.ContainsFunc(unit.settings["ExecStart"], runtimeInExec.MatchString)
	return unit
}
