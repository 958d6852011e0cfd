package provisioner_test

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"slices"
	"strings"
	"testing"

	"kindling/internal/agent"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
)

const sealedText = "s3cr3t"

func trySeal(config string, patterns ...string) (provisioner.SealedConfig, error) {
	return provisioner.For(machine.Ignition).Seal(
		provisioner.Config{Kind: ignitionKind("3.4.0"), Data: []byte(config)}, patterns)
}

func mustSeal(t *testing.T, config string, patterns ...string) provisioner.SealedConfig {
	t.Helper()
	sealed, err := trySeal(config, patterns...)
	mustSucceed(t, err)
	return sealed
}

func secretAt(path string) object { return object{"path": path, "contents": inline(sealedText)} }

// with returns the object with more members, given as a name and a value each.
func with(o object, namesAndValues ...any) object {
	for pair := range slices.Chunk(namesAndValues, 2) {
		o[pair[0].(string)] = pair[1]
	}
	return o
}

func configOf(spec string, files ...object) object {
	return object{"ignition": object{"version": spec}, "storage": object{"files": files}}
}

func TestSealChangesNothingButTheEntries(t *testing.T) {
	entry := func(path string) string { return `{ "path":"` + path + `", "]}": {}, "contents": {"source":""} }` }
	a, b, c := entry("/a"), entry("/b"), entry(`\/\u0063`)
	const before = "\n{\"x\": {\"files\": [1e3]}, \"ignition\": {},\r\n\t\"STORAGE\" : {\"Files\": [ "
	const after = "\n] , \"y\": \"\\u00e9\xeb\"}}  \n"
	for patterns, want := range map[string]string{
		"/a":    b + " ,\tnull," + c,
		"/b":    a + " ,\tnull," + c,
		"/c":    a + ",\n " + b + " ,\tnull",
		"/a /c": b + " ,\tnull",
		"/?":    "null",
	} {
		sealed := mustSeal(t, before+a+",\n "+b+" ,\tnull,"+c+after, strings.Fields(patterns)...)
		if got := string(sealed.Open.Data); got != before+want+after {
			t.Errorf("%s: got %q, want %q", patterns, got, before+want+after)
		}
	}
	if got := string(mustSeal(t, before+a+after, "/a").Open.Data); got != before+after {
		t.Errorf("with no file left: got %q", got)
	}
}

// An agent may be older than its service, so these bytes must never change.
func TestThePayloadIsFrozen(t *testing.T) {
	sum256, sum512 := sha256.Sum256([]byte("packed")), sha512.Sum512([]byte(sealedText))
	verified := func(contents object, hash string) object {
		return with(contents, "verification", object{"hash": hash})
	}
	for _, c := range []struct {
		config object
		want   string
	}{
		{
			configOf("3.4.0",
				object{"path": "/plain", "contents": verified(inline(sealedText), fmt.Sprintf("sha512-%X", sum512))},
				object{
					"path": "/a b\\\n/é", "mode": 0o4750, "overwrite": true, "append": []object{},
					"user": object{"name": "core"}, "group": object{"id": 7},
					"contents": verified(gzipped("packed"), fmt.Sprintf("sha256-%x", sum256)),
				},
				object{"path": "/touched", "mode": 0o600},
				object{"path": "/empty", "mode": 0, "contents": inline(""), "group": object{"name": "adm"}},
			),
			"12 6 0644 0 no /plain\n" + `6 6 0750 core:7 yes /a\0040b\0134\0012/\0303\0251` + "\n" +
				"0 0 0000 0:adm no /empty\nend\ns3cr3tpacked",
		},
		{configOf("3.6.0", with(secretAt("/a"), "mode", 0o4750)), "6 6 4750 0 no /a\nend\ns3cr3t"},
		{
			configOf("2.2.0",
				object{"filesystem": "root", "path": "//a/./empty", "append": false},
				with(secretAt("/b"), "filesystem", "root", "mode", 0o600, "overwrite", false, "user", object{"id": 9}),
			),
			"6 0 0000 0:0 yes /a/empty\n6 6 0600 9:0 no /b\nend\ns3cr3t",
		},
	} {
		if got := string(mustSeal(t, encode(c.config), "/**").Payload); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestSealPatterns(t *testing.T) {
	var files []object
	for path := range strings.FieldsSeq("/e/a.key /e/.b.key /e/d/c.key /e/d/f/g /e/[x] /ee/h") {
		files = append(files, secretAt(path))
	}
	for patterns, want := range map[string]string{
		"/e/*.key":          "/e/a.key /e/.b.key",
		"/e/*.key /e/a.key": "/e/a.key /e/.b.key",
		"/*/*/*":            "/e/d/c.key",
		"/e/d/**":           "/e/d/c.key /e/d/f/g",
		"/e/**":             "/e/a.key /e/.b.key /e/d/c.key /e/d/f/g /e/[x]",
		"/e?/**":            "/ee/h",
		"/e/[x]":            "/e/[x]",
		`/e/\[*`:            "/e/[x]",
	} {
		payload := mustSeal(t, encode(configOf("3.4.0", files...)), strings.Fields(patterns)...).Payload
		got := slices.DeleteFunc(strings.Fields(string(payload)), func(word string) bool { return word[0] != '/' })
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", patterns, got, want)
		}
	}
}

func TestSealRefusals(t *testing.T) {
	file := func(namesAndValues ...any) object { return configOf("3.4.0", with(secretAt("/a"), namesAndValues...)) }
	source := func(url string) object { return file("contents", object{"source": url}) }
	storage := func(list string, entry object) object {
		config := configOf("3.4.0", secretAt("/data/a"))
		with(config["storage"].(object), list, []object{entry})
		return config
	}
	unit := func(name, text string) object { return with(file(), "systemd", withUnits(name, text)["systemd"]) }
	children := func(key string, value any) object {
		return with(file(), "ignition", object{"version": "3.4.0", "config": object{key: value}})
	}
	grandchild := object{"ignition": object{"config": object{"merge": []object{gzipped(encode(file()))}}}}
	var many []object
	for i := range 1001 {
		many = append(many, secretAt(fmt.Sprint("/", i)))
	}
	nineMiB := gzipped(strings.Repeat("0", 9<<20))

	for name, c := range map[string]struct {
		config        any
		pattern, want string
	}{
		"all":         {file(), "all", "cannot be sealed whole"},
		"relative":    {file(), "a", "`seal: a` is not an absolute path"},
		"broken glob": {file(), "/a/[", "not a valid glob"},
		"inner **":    {file(), "/**/a", "has ** before its end"},
		"no match":    {file(), "/b", "`seal: /b` matches no path"},
		"a folder":    {configOf("3.4.0", secretAt("/a/b")), "/a", "/** at the end takes a whole folder"},
		"no files":    {`{}`, "/a", "matches no path"},
		"not JSON":    {`{"storage": ` + sealedText, "/a", "fits Ignition's spec"},
		"wrong type":  {file("mode", sealedText), "/a", "fits Ignition's spec"},
		"two lists":   {`{"storage": {"files": [{"path": "/a"}], "files": []}}`, "/a", "storage.files twice"},
		"replaced":    {children("replace", inline("{}")), "/a", "ignition.config.replace"},
		"in a child":  {children("merge", []object{inline(encode(grandchild))}), "/a", "a file of a merged config"},
		"no contents": {file("contents", nil), "/a", "storage.files[0], which has no contents"},
		"appended":    {file("append", []object{inline("b")}), "/*", "storage.files[0], which is appended to"},
		"appended in spec 2": {
			configOf("2.2.0", with(secretAt("/a"), "filesystem", "root", "append", true)), "/a", "is appended to",
		},
		"spec 2 mount": {configOf("2.2.0", with(secretAt("/a"), "filesystem", "oem")), "/a", "only Ignition mounts"},
		"remote":       {source("https://example.com/" + sealedText), "/a", "is downloaded by Ignition"},
		"broken URL":   {source("data:;base64,!" + sealedText), "/a", "data URL that Ignition cannot read"},
		"broken gzip":  {file("contents", with(inline(sealedText), "compression", "gzip")), "/a", "not whole gzip"},
		"xz":           {file("contents", with(gzipped(sealedText), "compression", "xz")), "/a", "not whole gzip"},
		"wrong hash": {
			file("contents", with(inline(sealedText), "verification", object{"hash": "sha512-00"})), "/a", "hash",
		},
		"too large": {
			configOf("3.4.0", object{"path": "/a", "contents": nineMiB}, object{"path": "/b", "contents": nineMiB}),
			"/*", "storage.files[1], which takes the unpacked files over the limit of 16 MiB",
		},
		"too many":    {configOf("3.4.0", many...), "/*", "limit of 1000 files"},
		"NUL":         {file("path", "/a\x00"), "/*", "path that cannot be written"},
		"long name":   {file("path", "/"+strings.Repeat("a", 256)), "/*", "path that cannot be written"},
		"mode":        {file("mode", 0o10000), "/a", "illegal mode"},
		"option":      {file("user", object{"name": "--reference"}), "/a", "neither an ID nor a plain name"},
		"two names":   {file("group", object{"name": "a b"}), "/a", "neither an ID nor a plain name"},
		"negative ID": {file("user", object{"id": -1}), "/a", "neither an ID nor a plain name"},
		"LUKS":        {storage("luks", object{"name": "d"}), "/etc/luks/*", "storage.luks[0], which is needed"},
		"passwd":      {with(file(), "passwd", object{"users": []object{{}}}), "/etc/shadow", "passwd, which sets up"},
		"unit":        {unit("a.service", "[Unit]"), "/etc/systemd/system/*", "systemd.units[0], which systemd reads"},
		"link":        {storage("links", object{"path": "/l", "target": "/data/a"}), "/l", "is a link"},
		"hard link": {
			storage("links", object{"path": "/l", "target": "/data/a", "hard": true}), "/data/a", "hard link",
		},
		"linked early": {
			storage("links", object{"path": "/etc/hosts", "target": "../data/a"}), "/data/a", "a link that",
		},
		"not mounted": {storage("filesystems", object{"path": "/data"}), "/data/a", "add a mount unit"},
		"a VPN's key": {
			unit("vpn.service", "Before=network-online.target\nEnvironmentFile=-/a"), "/a", "named by vpn.service",
		},
		"a share's password": {unit("s.mount", "Options=ro,credentials=/a"), "/a", "named by s.mount"},
		"in crypttab": {
			storage("files", object{"path": "/etc/crypttab", "contents": inline("d /dev/sdb /etc/crypttab")}),
			"/etc/crypttab", "unlock or mount",
		},
		"named by networkd": {
			configOf("3.4.0", secretAt("/a"),
				object{"path": "/etc/systemd/network/wg.netdev", "contents": gzipped("PrivateKeyFile=/a\n")}),
			"/a", "over the network",
		},
	} {
		config, isText := c.config.(string)
		if !isText {
			config = encode(c.config.(object))
		}
		_, err := trySeal(config, c.pattern)
		if refusal.ReasonOf(err) == "" || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want a refusal with %q", name, err, c.want)
		} else if strings.Contains(err.Error(), sealedText) {
			t.Errorf("%s: the refusal quotes the config: %v", name, err)
		}
	}
}

func TestSealRefusesWhatEveryBootNeedsEarly(t *testing.T) {
	for path, want := range map[string]string{
		"/etc/cryptsetup-keys.d/data.key":                       "unlock or mount a disk",
		"/etc/NetworkManager/system-connections/a.nmconnection": "over the network",
		"/etc/hostname": "over the network",
		"/etc/shadow":   "sets up accounts",
		"/etc/systemd/system/a.service.d/token.conf":  "EnvironmentFile=",
		"/etc/containers/systemd/a.container":         "EnvironmentFile=",
		"/home/core/.config/systemd/user/a.service":   "EnvironmentFile=",
		"/etc/ssh/sshd_config.d/a.conf":               "sshd never waits",
		"/etc/sysctl.d/a.conf":                        "as it starts",
		"/run/a":                                      "does not last",
		"/etc/kindling/agent.env":                     "a file of the agent",
		"/etc/app/../kindling/state/a/key":            "a file of the agent",
		"/etc/containers/systemd/a.env":               "",
		"/etc/hostname.key":                           "",
		"/etc/kubernetes/pki/ca.key":                  "",
		"/etc/networking-token":                       "",
		"/etc/ssl/certs/etcd/server.pem":              "",
		"/var/home/core/.config/containers/auth.json": "",
	} {
		_, err := trySeal(encode(configOf("3.4.0", secretAt(path))), "/**")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestSealTakesFilesThatComeInTime(t *testing.T) {
	config := withUnits(
		"data.mount", "Where=/data\nRequiredBy=local-fs.target",
		"app.service", "EnvironmentFile=/data/a",
		"watch.path", "PathExists=/data/a",
		"share.mount", "After=kindling-checkin.service\nOptions=credentials=/data/a",
		"early.service", "DefaultDependencies=no\nDescription=Not /data/a\n# ExecStart=/data/a",
	)
	with(config, "storage", object{
		"files":       []object{secretAt("/data/a"), secretAt("/etc/ssh/ssh_host_ed25519_key")},
		"filesystems": []object{{"path": "/data"}, {"format": "swap"}},
		"links":       []object{{"path": "/etc/a", "target": "/data/a"}},
	})
	input := provisioner.Config{Data: []byte(encode(config)), Warnings: []string{"the config's own"}}
	sealed, err := provisioner.For(machine.Ignition).Seal(input, []string{"/**"})
	mustSucceed(t, err)
	want := []string{"the config's own", "sealed files are written: early.service; give After=", "restart sshd"}
	if !slices.EqualFunc(sealed.Open.Warnings, want, strings.Contains) {
		t.Errorf("got the warnings %q, want %q", sealed.Open.Warnings, want)
	}
}

func TestSealListsWhatStaysReadable(t *testing.T) {
	remote := object{
		"source":      "https://example.com/" + sealedText,
		"httpHeaders": []object{{"name": "Authorization", "value": sealedText}},
	}
	config := object{
		"ignition": object{
			"version":  "3.4.0",
			"config":   object{"merge": []object{inline("{}"), remote}},
			"proxy":    object{"httpsProxy": "http://u:" + sealedText + "@example.com"},
			"security": object{"tls": object{"certificateAuthorities": []object{remote}}},
		},
		"storage": object{
			"files": []object{
				secretAt("/sealed"), secretAt("/open\x1b[2J`"), {"path": "/touched"},
				{"path": "/remote", "contents": remote},
				{"path": "/both", "append": []object{inline(sealedText), remote}},
			},
			"luks": []object{{"name": "data", "keyFile": inline(sealedText)}, {"name": "tpm"}},
		},
		"systemd": object{"units": []object{{"name": "a.service", "contents": sealedText}, {"name": "b.service"}}},
		"passwd": object{
			"users":  []object{{"name": "core", "passwordHash": sealedText}, {"name": "locked", "passwordHash": "*"}},
			"groups": []object{{"name": "ops", "passwordHash": sealedText}},
		},
		"kernelArguments": object{"shouldExist": []string{sealedText}},
	}
	want := []string{
		`the contents of files: /open\x1b[2J\x60, /both`,
		"the URLs and headers of remote files, and so whatever those give: /remote, /both",
		"the text of units and their drop-ins: a.service",
		"the password hashes of users: core",
		"the password hashes of groups: ops",
		"the keys of LUKS volumes, or their URLs and headers: data",
		"everything in merged configs: ignition.config.merge[0]",
		"the URLs and headers of merged configs, and so whatever those give: ignition.config.merge[1]",
		"the URLs and headers of certificate authorities",
		"the proxy's URL, with any password in it",
		"the kernel arguments",
		"any other setting, such as disks, folders, links, account names and public SSH keys",
	}
	if got := mustSeal(t, encode(config), "/sealed").Readable; !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}

	files := []object{secretAt("/sealed")}
	for i := range 500 {
		files = append(files, secretAt(fmt.Sprint("/", i, strings.Repeat("/long", 500))))
	}
	got := mustSeal(t, encode(configOf("3.4.0", files...)), "/sealed").Readable[0]
	if len(got) > 2200 || !strings.HasSuffix(got, "..., and 480 more") {
		t.Errorf("500 long paths: got %q", got)
	}
}

func TestASealedBundleHoldsServicesButNotAccess(t *testing.T) {
	const online = "After=network-online.target\n"
	config := withUnits(
		"plain.service", "[Service]", "template@.service", "[Service]", "online.service", online,
		"before-kubelet.service", "Before=kubelet.service",
		"asked.service", "DefaultDependencies=no\nAfter=kindling-checkin.service",
		"exempt.service", "Before=kindling-checkin.service",
		"vpn.service", "Before=network-online.target", "before-vpn.service", "Before=vpn.service",
		"early.service", "DefaultDependencies=no", "before-unknown.service", "Before=dbus.service",
		"format.service", online, "data.mount", "After=format.service",
		"sshd.service", online, "keys.service", online+"Before=sshd.service", "sshd@a.service", online,
		"only-enabled.service", "", "a.timer", "[Timer]",
	)
	sealedSettings := settings
	sealedSettings.Sealed = true
	bundle := renderBundle(ignitionKind("3.4.0"), []byte(encode(config)), sealedSettings)
	contents, err := provisioner.For(machine.Ignition).OpenBundle(bundle)
	mustSucceed(t, err)
	var held []string
	for path, text := range contents.Files {
		if string(text) == "[Unit]\nRequires="+agent.CheckinUnit+"\nAfter="+agent.CheckinUnit+"\n" {
			held = append(held, strings.TrimSuffix(path[len(agent.UnitDir):], ".service.d/kindling-hold.conf"))
		}
	}
	slices.Sort(held)
	const want = "asked before-kubelet containerd crio docker k3s k3s-agent kubelet online plain podman " +
		"podman-restart rke2-agent rke2-server template@"
	if got := strings.Join(held, " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzSealIgnition(f *testing.F) {
	f.Add(encode(configOf("3.4.0", secretAt("/a"), secretAt("/b"))), "/a")
	f.Add(`{"storage": {"files": [null, {"path": "/a", "contents": {"source": ""}}]}, "storage": null}`, "/**")
	f.Fuzz(func(t *testing.T, config, pattern string) {
		sealed, err := trySeal(config, pattern)
		if err != nil {
			if refusal.ReasonOf(err) == "" {
				t.Errorf("%v is no refusal", err)
			}
			return
		}
		_, err = trySeal(string(sealed.Open.Data), pattern)
		if refusal.ReasonOf(err) != refusal.InvalidRequest {
			t.Errorf("sealing what stayed open: got %v, want a refusal of the pattern", err)
		}
	})
}

func BenchmarkSealIgnition(b *testing.B) {
	contents := object{"source": "data:;base64," + inBase64(strings.Repeat("k", 3<<20-1024))}
	config := encode(configOf("3.4.0", object{"path": "/a", "contents": contents}))
	b.ReportAllocs()
	for b.Loop() {
		_, err := trySeal(config, "/a")
		mustSucceed(b, err)
	}
}
