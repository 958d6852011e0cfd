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
	const (
		file3     = `{"path": "/etc/f%d", "mode": 420, "contents": {"source": "data:,some%%20text"}}`
		file2     = `{"filesystem": "root", "path": "/f%d", "mode": 420, "contents": {"source": "data:,text"}}`
		unit      = `{"name": "u%d.service", "contents": "[Service]\nExecStart=/bin/true"}`
		largeHead = `{"ignition": {"version": "3.4.0"}, ` +
			`"storage": {"files": [{"path": "/a", "mode": 420, "contents": {"source": "data:;base64,`
	)
	deepHead := `{"ignition": {"version": "3.4.0"}, "a": ` + strings.Repeat("[", 90)
	for _, shape := range []struct {
		name     string
		maxItems int
		build    func(n int) string
	}{
		{"Files3", 40_000, files("3.0.0", file3)},
		{"Files2", 36_000, files("2.2.0", file2)},
		{"LargeFile", 4_000_000, repeat(largeHead, "A", `"}}]}}`)},
		{"Errors3", 120_000, repeat(`{"ignition": {"version": "3.4.0"}, "storage": {"files": [`, "{},", "{}]}}")},
		{"Errors2", 120_000, repeat(`{"ignition": {"version": "2.2.0"}, "storage": {"files": [`, "{},", "{}]}}")},
		{"Units", 40_000, func(n int) string {
			return ignition("3.4.0", `"systemd": {"units": [`+list(n, unit)+`]}`)
		}},
		{"Links", 2800, func(n int) string {
			return ignition("3.4.0", `"storage": {"links": [`+list(n, `{"path": "/l%d", "target": "/t"}`)+`]}`)
		}},
		{"UnknownKeys", 240_000, func(n int) string { return ignition("3.4.0", list(n, `"k%d": 0`)) }},
		{"DeepValues", 240_000, repeat(deepHead, "0,", "0"+strings.Repeat("]", 90)+"}")},
		{"YAMLList", 240_000, repeat(cc+"a:\n", "- some text\n", "")},
		{"YAMLPairs", 240_000, repeat(cc+"a: {", "a,", "}")},
		{"YAMLPastLimit", 2_000_000, repeat(cc+"a: [", "a,", "]")},
		{"YAMLComments", 1_000_000, repeat(cc+"a:\n", "#\n\n", "b: 1")},
		{"YAMLIndentedComments", 400_000, repeat(cc+"a:\n b: 1\n", "#\n\n #\n\n", "c: 1")},
		{"MIMEHeaders", 1_000_000, repeat("Content-Type: text/plain\n", "a:b\n", "\n"+script)},
		{"MIMEParts", 200, repeat(mimeHead, part("text/plain", script+strings.Repeat("ls\n", 6000)), "--B--\n")},
	} {
		for _, n := range []int{shape.maxItems / 4, shape.maxItems} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, n), func(b *testing.B) {
				input := []byte(shape.build(n))
				b.SetBytes(int64(len(input)))
				b.ReportAllocs()
				for b.Loop() {
					_, _ = validate.ValidateLiteral(input, "") // Some shapes are refused.
				}
			})
		}
	}
}
