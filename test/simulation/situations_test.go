package simulation

import "kindling/internal/refusal"

type situation string

// These are the outcomes of a store call.
const (
	callMade      situation = "made"
	callFailed    situation = "failed"
	replyLost     situation = "made, reply lost"
	resendRefused situation = "made, resend told of a conflict"
	landsLate     situation = "held up, to land late"
	crashAfter    situation = "made, then a crash"
	timedOut      situation = "timed out"
)

// These are what the faults and the actors bring about.
const (
	lostRace             situation = "a write lost a race"
	staleIndex           situation = "the index named what is not due"
	eventCameTwice       situation = "an event came twice"
	eventDeletedObject   situation = "an event deleted its object"
	putAfterPurge        situation = "a put landed after the purge"
	purgedBeforeDownload situation = "a purge overtook a download"
	lateWriteRead        situation = "an old URL read a late write"
	bundleHashChanged    situation = "another release finished a second hop"
	createRepeated       situation = "a create was repeated"
	machineReplaced      situation = "a machine was replaced"
	nameReused           situation = "a deleted name was used again"
	ticketAfterDelete    situation = "a ticket met a tombstone"
	waitedForLimit       situation = "a machine waited for the limit"
	machineExpired       situation = "a machine expired"
	lateCheckin          situation = "a check-in came after the window"
	machineApproved      situation = "a machine was approved"
	machineTerminated    situation = "a machine was terminated"
	filesOnRetry         situation = "a repeated check-in got files"
	podRefused           situation = "a pod was refused"
	instanceReleased     situation = "an instance was released"
	keyInUse             situation = "a key was too busy to retire"
	keyRetired           situation = "a key was retired"
)

func bootRefused(reason refusal.Reason) situation { return situation("boot refused as " + reason) }

func checkinRefused(reason refusal.Reason) situation {
	return situation("check-in refused as " + reason)
}

var commonSituations = []situation{
	callFailed, replyLost, resendRefused, landsLate, crashAfter, timedOut,
	lostRace, staleIndex, eventCameTwice, eventDeletedObject, putAfterPurge, purgedBeforeDownload,
	createRepeated, machineReplaced, nameReused, ticketAfterDelete, waitedForLimit,
	machineExpired, lateCheckin, machineApproved, machineTerminated,
	filesOnRetry, podRefused, instanceReleased, keyInUse, keyRetired,
	bootRefused(refusal.Spent), bootRefused(refusal.Expired), bootRefused(refusal.Revoked),
	bootRefused(refusal.Deleted), bootRefused(refusal.Rotated),
	checkinRefused(refusal.Conflict), checkinRefused(refusal.Revoked), checkinRefused(refusal.Deleted),
}

var rareSituations = []situation{
	lateWriteRead, bundleHashChanged, bootRefused(refusal.Unauthorized), checkinRefused(refusal.Unauthorized),
}
