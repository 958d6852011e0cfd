package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
	"kindling/internal/backup"
)

// One request of a restore has at most so many records, and ends once it has so many bytes.
const (
	restoreBatch      = 200
	restoreBatchBytes = 1 << 20
)

type restore struct {
	*app
	withoutBackup bool

	admin      *client.Client
	batch      []api.SavedRecord
	batchBytes int
	sendErr    error
	result     restoreResult
}

type restoreResult struct {
	Restored int `json:"restored"`
	Skipped  int `json:"skipped"`
	Damaged  int `json:"damaged"`
	api.FinishRestoreResponse
}

func (a *app) restoreCommand() *cobra.Command {
	c := &restore{app: a}
	cmd := a.newAdminCommand("restore FILE", "Put the records of a backup back, so that they grant nothing", c.run)
	cmd.Long = cmd.Short + `.

FILE is the output of kindling backup, a copy of a kindling.db, or the output of aws dynamodb scan
on a table that DynamoDB has restored. A record that the service has is left alone.

Anything may have happened since the backup. So no restored pointer works, and nothing that was
owed is released. A machine that was registered is unapproved until you approve it, and a fleet
is incomplete until you apply it, which gives it a new pointer.`
	cmd.Flags().BoolVar(&c.withoutBackup, "without-backup", false,
		"take no FILE, and let a stack that has lost its records go on without them")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if !c.withoutBackup {
			return checkArgumentCount(cmd, args)
		}
		if len(args) > 0 {
			return errors.New("give either FILE or --without-backup")
		}
		return nil
	}
	return cmd
}

func (c *restore) run(ctx context.Context, admin *client.Client, args []string) (err error) {
	c.admin = admin
	reader := &backup.Reader{Visit: func(record api.SavedRecord) error { return c.add(ctx, record) }}
	var readErr error
	if !c.withoutBackup {
		readErr = c.read(reader, args[0])
	}
	if err := c.send(ctx); err != nil {
		return unfinishedRestore(err)
	}
	// Finishing lets a stack delete its configs, and an empty copy is likely to be from after the loss.
	if !c.withoutBackup && c.result == (restoreResult{}) {
		return cmp.Or(readErr, failuref(reasonFile,
			"%s: it has no record: use a copy from before the loss, or go on with --without-backup", args[0]))
	}
	// What has been stored is checked against the trail, even if the rest of the file could not be read.
	c.result.FinishRestoreResponse, err = admin.FinishRestore(ctx, api.FinishRestoreRequest{Since: reader.BegunAt})
	if err != nil {
		return unfinishedRestore(err)
	}
	if c.result.Damaged > 0 && readErr == nil {
		readErr = failuref(reasonPartialFailure, "left out %s, except that a damaged latch stays shut",
			formatCount(c.result.Damaged, "damaged record"))
	}
	if n := c.result.DamagedEntries; n > 0 && readErr == nil {
		readErr = failuref(reasonPartialFailure, "the audit trail is damaged in %s, so the restore may have missed "+
			"a change: `kindling audit` shows when, so check each machine and trust by hand", formatCount(n, "place"))
	}
	return errors.Join(c.printResult(c.result, c.printSummary), readErr)
}

func unfinishedRestore(cause error) error {
	return fmt.Errorf("the restore is not finished, so approve no machine, apply no fleet, and run it again: %w", cause)
}

func (c *restore) read(reader *backup.Reader, path string) error {
	file, err := c.open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewReader(file)
	start, _ := buffered.Peek(32) // reading meets any error again
	switch {
	case !backup.IsDatabase(start):
		err = reader.ReadJSON(buffered)
	case path == stdinPath:
		err = errors.New("a kindling.db cannot be read from standard input: give its path")
	default:
		err = reader.ReadDatabase(path)
	}
	if err != nil {
		return failuref(reasonFile, "%s: %w", path, err)
	}
	return nil
}

func (c *restore) add(ctx context.Context, record api.SavedRecord) error {
	c.batch = append(c.batch, record)
	c.batchBytes += len(record.Data)
	if len(c.batch) < restoreBatch && c.batchBytes < restoreBatchBytes {
		return nil
	}
	return c.send(ctx)
}

// send keeps its first error, and sends nothing after it.
func (c *restore) send(ctx context.Context) error {
	if len(c.batch) == 0 || c.sendErr != nil {
		return c.sendErr
	}
	var answer api.RestoreResponse
	answer, c.sendErr = c.admin.Restore(ctx, api.RestoreRequest{Records: c.batch})
	c.batch, c.batchBytes = nil, 0
	c.result.Restored += answer.Restored
	c.result.Skipped += answer.Skipped
	c.result.Damaged += len(answer.Damaged)
	for _, damaged := range answer.Damaged {
		record := splitKindAndName(damaged)
		c.reportItemFailure(record.Name,
			failuref(reasonDamaged, "%s has a damaged %s record in the backup", record.Name, record.Kind))
	}
	return c.sendErr
}

func (c *restore) printSummary() {
	r := c.result
	c.stdoutLinef("restored %s, and left %d alone", formatCount(r.Restored, "record"), r.Skipped)
	c.stdoutLinef("from the audit trail: revoked %s again, latched %s, and deleted %s that had changed",
		formatCount(r.Revoked, "machine"), formatCount(r.Latched, "instance"), formatCount(r.TrustsDeleted, "trust"))
	if r.Restored > 0 {
		c.stderrLinef("next, check `kindling trust list`, apply each fleet of `kindling fleet list` again, " +
			"and approve the machines that are still yours in `kindling machine list --state unapproved`")
	}
}
