package simulation

// A mutant is the service with one ordering rule of docs/design.md, or one clause of a rule, broken on
// purpose. The simulation must notice each. anchors_test.go explains how an edit finds its place.

type mutant struct {
	name  string
	edits []edit
}

// Most mutants need only these, which name nothing of the code that they change.
func skip(anchor string) edit   { return edit{anchor: anchor, statement: "if false { $statement }"} }
func always(anchor string) edit { return edit{anchor: anchor, condition: "true || $condition"} }
func never(anchor string) edit  { return edit{anchor: anchor, condition: "false && $condition"} }

func replace(anchor, code string) edit      { return edit{anchor: anchor, statement: code} }
func newCondition(anchor, code string) edit { return edit{anchor: anchor, condition: code} }

var mutants = []mutant{
	{"rule 1: a repeated create puts no bundle", []edit{replace("repeated-create-stores-bundle", "return nil")}},
	{"rule 1: a repeated second hop puts no bundle", []edit{skip("repeated-hop-stores-bundle")}},
	{"rule 1: a bundle comes from the current revision", []edit{
		replace("bundle-from-own-revision", "$1 := $2.CurrentRevision()"),
	}},
	{"rule 1: a newer release puts other bytes", []edit{always("bundle-has-pinned-hash")}},

	{"rule 2: a create keeps its ID between attempts", []edit{replace("new-id", `if $target == "" { $statement }`)}},
	{"rule 2: the ID comes from the name", []edit{
		// The simulation creates single machines under one name only.
		replace("new-id", `$statement; $target = "0123456789abcdef0123456789abcdef"`),
	}},

	{"rule 3: a delete has no condition", []edit{always("delete-on-condition")}},
	{"rule 3: a re-create starts again at version 1", []edit{
		replace("version-continues", "$statement; if $2.Record != nil && !$2.stored.Expires.IsZero() { $target = 1 }"),
		newCondition("memory-store-compares-versions", "$condition && ($1.Version != 1 || $2.Expires.IsZero())"),
	}},
	{"rule 3: a tombstone admits older tickets", []edit{never("tombstone-refuses-ticket")}},
	{"rule 3: a re-create forgets the tombstone", []edit{
		replace("recreate-keeps-tombstone", "$statement; $1.DeletedAt = time.Time{}"),
	}},
	{"rule 3: tickets outlive a tombstone", []edit{replace("tombstone-life", "$target = time.Minute")}},

	{"rule 4: a delete or replace goes on after a failed purge", []edit{
		replace("purge-before-removal", `
			if purged, err := $value; err == nil || refusal.Is(err) {
				return purged, err
			}
			return $value(revoke-before-removal)`),
	}},
	{"rule 4: a fleet is deleted after a failed purge", []edit{
		replace("purge-before-fleet-removal", "$statement; $1, $2 = $5, nil"),
	}},

	{"rule 5: the sweep believes the index", []edit{
		replace("sweep-expires", "$target := func(m *machine.Machine) { m.ApplyDeadlines(m.Deadline) }"),
	}},
	{"rule 5: the sweep stores the expiry with no condition", []edit{
		replace("sweep-expires", `
			var first *machine.Machine
			$target := func(m *machine.Machine) {
				$value(m)
				if first == nil {
					first = m
				} else if first.ID == m.ID && first.State == machine.Expired && m.WantsBundle() {
					*m = *first
				}
			}`),
	}},
	{"rule 5: the sweep deletes before it stores the expiry", []edit{
		replace("sweep-expires", `
			$target := func(m *machine.Machine) {
				$value(m)
				if !m.WantsBundle() {
					_ = $receiver.objects.Delete(ctx, m.BundleKey())
				}
			}`),
	}},
	{"rule 5: a record is not due once it is spent", []edit{never("due-until-purged")}},
	{"rule 5: the receipt is stamped after a failed delete", []edit{never("delete-before-marking")}},

	{"rule 6: the event believes purgedAt", []edit{replace("event-ignores-purged-at", "return wanted")}},
	{"rule 6: the event ignores the ID", []edit{never("event-compares-id")}},

	{"rule 7: each check-in decides about files anew", []edit{
		newCondition("files-follow-stored-decision",
			"$1.State != machine.Registered || $1.Files.State == machine.FilesDelivered"),
	}},
	{"rule 7: the release is not stored with the key", []edit{
		skip("release-with-key"),
		newCondition("files-follow-stored-decision", `$condition && !($1.Files.State == machine.FilesOwed &&
			$1.State == machine.Registered && $1.CheckedInAt.Equal($4(latch-first).At))`),
	}},

	{"rule 8: the latch is taken after the record", []edit{
		skip("latch-first"),
		replace("after-checkin", "$statement(latch-first); $statement"),
	}},
	{"rule 8: the latch holds the name", []edit{newCondition("latch-holds-id", "$1.Machine == $2.Machine")}},
	{"rule 8: any delete opens the latch", []edit{
		newCondition("latch-stays-closed", `$condition || func() bool {
			holder, err := $receiver.machines.Find(ctx, $1.Record.Machine)
			return err == nil && holder == nil
		}()`),
	}},

	{"limit: a place is checked but not taken on condition", []edit{
		replace("place-taken-on-condition", "$target := fleet.MaxLimit"),
	}},
	{"keys: a retire overlooks requests that are under way", []edit{
		replace("retire-looks-back", "$target := time.Now()"),
	}},
	{"keys: a key can be retired at once", []edit{never("retire-waits")}},
}
