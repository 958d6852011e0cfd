package validate_test

import (
	"fmt"
	"strings"
	"testing"

	"kindling/internal/validate"
)

// BenchmarkCheck runs each shape at two sizes. From one to the other, time and bytes should grow
// about fourfold, or less where a limit steps in.
func BenchmarkCheck(b *testing.B) {
	files := func(spec, item string) func(int) string {
		return func(n int) string { return ignition(spec, `"storage": {"files": [`+list(n, item)+`]}`) }
	}
	repeat := func(head, item, tail string) func(int) string {
		return func(n int) string { return head + strings.Repeat(item, n) + tail }
	}
	for _, shape := range []struct {
		name string
		most int
		make func(n int) string
	}{
		{"Files3", 40_000, files("3.0.0", `{"path": "/etc/f%d", "mode": 420, "contents": {"source": "data:,some%%20text"}}`)},
		{"Files2", 36_000, files("2.2.0", `{"filesystem": "root", "path": "/f%d", "mode": 420, "contents": {"source": "data:,text"}}`)},
		{"LargeFile", 4_000_000, repeat(`{"ignition": {"version": "3.4.0"}, "storage": {"files": [{"path": "/a", "mode": 420, "contents": {"source": "data:;base64,`, "A", `"}}]}}`)},
		{"Errors3", 120_000, repeat(`{"ignition": {"version": "3.4.0"}, "storage": {"files": [`, "{},", "{}]}}")},
		{"Errors2", 120_000, repeat(`{"ignition": {"version": "2.2.0"}, "storage": {"files": [`, "{},", "{}]}}")},
		{"Units", 40_000, func(n int) string {
			return ignition("3.4.0", `"systemd": {"units": [`+list(n, `{"name": "u%d.service", "contents": "[Service]\nExecStart=/bin/true"}`)+`]}`)
		}},
		{"Links", 2800, func(n int) string {
			return ignition("3.4.0", `"storage": {"links": [`+list(n, `{"path": "/l%d", "target": "/t"}`)+`]}`)
		}},
		{"UnknownKeys", 240_000, func(n int) string { return ignition("3.4.0", list(n, `"k%d": 0`)) }},
		{"DeepValues", 240_000, repeat(`{"ignition": {"version": "3.4.0"}, "a": `+strings.Repeat("[", 90), "0,", "0"+strings.Repeat("]", 90)+"}")},
		{"YAMLList", 240_000, repeat(cc+"a:\n", "- some text\n", "")},
		{"YAMLPairs", 240_000, repeat(cc+"a: {", "a,", "}")},
		{"YAMLPastLimit", 2_000_000, repeat(cc+"a: [", "a,", "]")},
		{"YAMLComments", 1_000_000, repeat(cc+"a:\n", "#\n\n", "b: 1")},
		{"YAMLIndentedComments", 400_000, repeat(cc+"a:\n b: 1\n", "#\n\n #\n\n", "c: 1")},
		{"MIMEHeaders", 1_000_000, repeat("Content-Type: text/plain\n", "a:b\n", "\n"+script)},
		{"MIMEParts", 200, repeat(mimeHead, part("text/plain", script+strings.Repeat("ls\n", 6000)), "--B--\n")},
	} {
		for _, n := range []int{shape.most / 4, shape.most} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, n), func(b *testing.B) {
				input := []byte(shape.make(n))
				b.SetBytes(int64(len(input)))
				b.ReportAllocs()
				for b.Loop() {
					_, _ = validate.Check(input, "") // some shapes are refusals
				}
			})
		}
	}
}
