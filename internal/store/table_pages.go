package store

import (
	"context"
	"fmt"
)

const (
	// ScanPage is the size of a page when a whole listing is read.
	ScanPage = 1000
	// maxPageBytes ends a page of large records early. In Lambda's envelope an answer can be over twice as large
	// as its records, and Lambda takes 6 MB.
	maxPageBytes = 2 << 20
)

// Page is one page of a listing.
type Page[T any] struct {
	Records []T
	Damaged []string // the names of the items that cannot be read
	Next    string
}

// ConvertPage converts each record of a page.
func ConvertPage[From, To any](page Page[From], convert func(From) To) Page[To] {
	converted := Page[To]{Records: make([]To, len(page.Records)), Damaged: page.Damaged, Next: page.Next}
	for i, record := range page.Records {
		converted.Records[i] = convert(record)
	}
	return converted
}

// Page lists as many records as fit into one answer. It leaves out tombstones.
func (t Table[T]) Page(ctx context.Context, q Query) (Page[*T], error) {
	for {
		items, next, err := t.list(ctx, q)
		if err != nil {
			return Page[*T]{}, err
		}
		fitting := countFitting(items)
		if fitting == len(items) {
			return t.decodePage(items, next), nil
		}
		q.Limit = fitting // only the store can make the cursor of a shorter page
	}
}

// countFitting always counts the first item.
func countFitting(items []Item) int {
	size := 0
	for i, item := range items {
		size += len(item.Data)
		if size > maxPageBytes && i > 0 {
			return i
		}
	}
	return len(items)
}

// ScanPage is Page for a caller that sends none of the records, so their size does not matter.
func (t Table[T]) ScanPage(ctx context.Context, q Query) (Page[*T], error) {
	items, next, err := t.list(ctx, q)
	return t.decodePage(items, next), err
}

func (t Table[T]) list(ctx context.Context, q Query) ([]Item, string, error) {
	items, next, err := t.Records.List(ctx, t.Kind, q)
	if err != nil {
		return nil, "", fmt.Errorf("listing %s records: %w", t.Kind, err)
	}
	return items, next, nil
}

func (t Table[T]) decodePage(items []Item, next string) Page[*T] {
	page := Page[*T]{Next: next}
	for _, item := range items {
		record, err := t.Decode(item)
		if err != nil {
			page.Damaged = append(page.Damaged, item.Name)
		} else if record != nil {
			page.Records = append(page.Records, record)
		}
	}
	return page
}

// Each visits every record whose name has the prefix. It passes over a damaged one, which serves no request.
func (t Table[T]) Each(ctx context.Context, prefix string, visit func(*T)) error {
	q := Query{Prefix: prefix, Limit: ScanPage}
	for {
		page, err := t.ScanPage(ctx, q)
		if err != nil {
			return err
		}
		for _, record := range page.Records {
			visit(record)
		}
		if page.Next == "" {
			return nil
		}
		q.Cursor = page.Next
	}
}
