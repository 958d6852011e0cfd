package client

import (
	"context"
	"iter"

	"kindling/api"
)

// Collect reads a listing to its end. With an error, it returns the items that came before.
// The slice is never nil.
func Collect[T any](listing iter.Seq2[T, error]) ([]T, error) {
	items := []T{}
	for item, err := range listing {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

// paged yields the items of every page, and asks for a page only when the one before is used up.
// An error is the last thing that it yields. split returns a page's items and the cursor of the next.
func paged[Page, Item any](
	ctx context.Context, c *Client, first call, split func(Page) (items []Item, next string),
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		cursor := ""
		for {
			page, err := callJSON[Page](ctx, c, first.withQuery("cursor", cursor))
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			items, next := split(page)
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if next == "" {
				return
			}
			cursor = next
		}
	}
}

// listed is one page of records.
type listed[Item any] struct {
	items   []Item
	damaged []string
	next    string
}

// pagedRecords is paged for the records of a kind. If any is damaged, it ends with a *DamagedError.
func pagedRecords[Page, Item any](
	ctx context.Context, c *Client, kind string, first call, open func(Page) listed[Item],
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		damaged := &DamagedError{}
		split := func(page Page) ([]Item, string) {
			opened := open(page)
			for _, name := range opened.damaged {
				damaged.Records = append(damaged.Records, api.DiscardRequest{Kind: kind, Name: name})
			}
			return opened.items, opened.next
		}
		for item, err := range paged(ctx, c, first, split) {
			if wantsMore := yield(item, err); !wantsMore || err != nil {
				return
			}
		}
		if len(damaged.Records) > 0 {
			var none Item
			yield(none, damaged)
		}
	}
}

// failedListing yields nothing but the error.
func failedListing[Item any](err error) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		var none Item
		yield(none, err)
	}
}
