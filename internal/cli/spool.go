package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"kindling/api"
	"kindling/client"
)

// machineSpool holds a listing of any length in flat memory, and gives it back in the order of the names. What does
// not fit into one batch goes to a temporary file, in sorted runs. A store lists in a few such runs at most.
type machineSpool struct {
	total   int
	byState map[api.State]int
	hasHWID bool

	batch    []api.Machine
	file     *os.File
	runs     []int64 // where each begins in the file
	size     int64
	lastName string // in the file
}

// spoolMachines lists the machines that match the filter and that keep accepts, ready to print. The caller closes it.
func (a *app) spoolMachines(
	ctx context.Context, admin *client.Client, filter api.MachineFilter, keep func(api.Machine) bool,
) (*machineSpool, error) {
	s := &machineSpool{byState: map[api.State]int{}}
	for m, err := range admin.Machines(ctx, filter) {
		if err == nil && keep(m) {
			err = s.add(machineWithFlags(m))
		}
		if err := a.noteDamage(err); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

func (s *machineSpool) add(m api.Machine) error {
	s.total++
	s.byState[m.State]++
	s.hasHWID = s.hasHWID || m.HWID != ""
	if len(s.batch) == listBatch {
		if err := s.spill(); err != nil {
			return fmt.Errorf("a listing of over %d machines needs a temporary file, so set TMPDIR: %w", listBatch, err)
		}
	}
	s.batch = append(s.batch, m)
	return nil
}

func byName(a, b api.Machine) int { return cmp.Compare(a.Name, b.Name) }

func (s *machineSpool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "kindling-list-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that a kill leaves nothing, where an open file can be removed
	}
	slices.SortFunc(s.batch, byName)
	if len(s.runs) == 0 || s.batch[0].Name < s.lastName {
		s.runs = append(s.runs, s.size)
	}
	w := bufio.NewWriter(s.file)
	encoder := json.NewEncoder(w)
	for _, m := range s.batch {
		_ = encoder.Encode(m) // Flush reports a failed write
		s.lastName = m.Name
	}
	s.batch = s.batch[:0]
	flushErr := w.Flush()
	s.size, err = s.file.Seek(0, io.SeekCurrent)
	return errors.Join(flushErr, err)
}

func (s *machineSpool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// String counts the machines in all and by state, as in "3 machines (2 pending, 1 expired)".
func (s *machineSpool) String() string {
	return fmt.Sprintf("%s (%s)", formatCount(s.total, "machine"), formatStateCounts(s.byState))
}

// sortedRun is a run with its next machine.
type sortedRun struct {
	read func() (api.Machine, error) // returns io.EOF at the end
	next api.Machine
}

func (s *machineSpool) openRuns() []*sortedRun {
	slices.SortFunc(s.batch, byName)
	rest := s.batch
	runs := []*sortedRun{{read: func() (m api.Machine, _ error) {
		if len(rest) == 0 {
			return m, io.EOF
		}
		m, rest = rest[0], rest[1:]
		return m, nil
	}}}
	ends := append(slices.Clone(s.runs), s.size)[1:]
	for i, start := range s.runs {
		decoder := json.NewDecoder(bufio.NewReader(io.NewSectionReader(s.file, start, ends[i]-start)))
		runs = append(runs, &sortedRun{read: func() (m api.Machine, err error) {
			err = decoder.Decode(&m)
			return m, err
		}})
	}
	return runs
}

// all merges the runs. An error ends it.
func (s *machineSpool) all() iter.Seq2[api.Machine, error] {
	return func(yield func(api.Machine, error) bool) {
		var ready []*sortedRun
		for unread := s.openRuns(); ; {
			for _, run := range unread {
				var err error
				if run.next, err = run.read(); err == nil {
					ready = append(ready, run)
				} else if !errors.Is(err, io.EOF) {
					yield(api.Machine{}, fmt.Errorf("reading the listing back: %w", err))
					return
				}
			}
			if len(ready) == 0 {
				return
			}
			first := slices.MinFunc(ready, func(a, b *sortedRun) int { return cmp.Compare(a.next.Name, b.next.Name) })
			if !yield(first.next, nil) {
				return
			}
			ready = slices.DeleteFunc(ready, func(run *sortedRun) bool { return run == first })
			unread = []*sortedRun{first}
		}
	}
}
