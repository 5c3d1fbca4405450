package toolsearch

// This file holds the words in which people and APIs speak of the same work. Most are of software teams' work.

var abbreviations = map[string]string{
	"app": "application", "auth": "authentication", "config": "configuration", "db": "database", "dir": "directory",
	"doc": "document", "env": "environment", "msg": "message", "org": "organization", "organisation": "organization",
	"ref": "reference", "repo": "repository", "var": "variable",
}

// ownStems is the words that the stemmer takes for no plural, or files with a word that means another thing.
var ownStems = map[string]string{
	"children": "child", "indices": "index", "people": "person", "prs": "pr",
	"setting": "setting", "settings": "setting", "general": "general", "comparison": "compar",
}

// fillers say nothing of which tool is meant, and neither do the stemmer's stop words.
const fillers = "also could please need us using want would someone something info information detail details " +
	"specific specified given existing every"

// plainVerbs name an action and nothing more, so they stand in for each other.
var plainVerbs = map[action]string{
	reading:  "get, gets, show, view, see, fetch, retrieve, describe, display, browse, inspect, look, lookup, returns",
	creating: "create, creates, new, make, put, set up",
	changing: "update, updates, edit, modify, patch, set",
	deleting: "delete, deletes, remove, removes, get rid, take off, take away, take down",
}

// otherVerbs name an action too, and are looked for as words.
var otherVerbs = map[action]string{
	reading: "list, read, search, find, check, download, query, count, compare, summarize",
	creating: "add, post, write, insert, upload, attach, submit, send, publish, register, invite, give, grant, " +
		"leave, store, save, generate, import, open a, open an, open new, file a, record, ask, comment on, reply to, approve",
	changing: "change, rename, replace, move, close, reopen, assign, unassign, mark, fix, transfer, reset, rotate, " +
		"enable, disable, turn, switch, bring",
	deleting: "drop, clear, destroy, erase, revoke, cancel, discard, purge, kick, strip, wipe, stop watching, stop following",
}

// questions begin a query that wants something read.
const questions = "what which who whose when where why how is are was were does did has have can"

// articles after a query's first word make that a verb: "label an issue".
const articles = "a an the this that my our"

// synonyms is groups whose members may stand for each other.
var synonyms = []string{
	"pr, mr, pull request, merge request",
	"issue, ticket",
	"user, account, person",
	"directory, folder",
	"webhook, hook",
	"search, find",
	"diff, compare, difference",
	"permission, access",
	"email, mail",
	"run, execute, trigger, dispatch",
	"stop, cancel, abort",
	"enable, activate, turn on, switch on",
	"disable, deactivate, turn off, switch off",
	"subscribe, watch, subscription, subscriber",
	"workflow, pipeline, ci",
	"deadline, due",
	"attachment, asset",
	"avatar, picture, photo, logo",
	"copy, duplicate, clone",
	"reaction, emoji, react",
	"setting, configuration, property, preference",
	"latest, newest, recent, last",
	"import, migrate",
	"timer, stopwatch",
	"history, timeline, log",
	"archive, zip, tarball",
	"event, meeting",
	"row, record",
}

// implied is the words that a tool may have for what a query says in these, though not the other way round.
var implied = map[string]string{
	"bug":                                   "issue",
	"discussion, conversation, reply, said": "comment",
	"readme, source code":                   "file, content",
	"file":                                  "content",
	"directory, folder, recursively":        "content, tree",
	"close, reopen, assign, unassign":       "edit, state",
	"rename, change":                        "edit",
	"move":                                  "transfer",
	"approve":                               "review",
	"reviewer":                              "request",
	"access":                                "collaborator",
	"who":                                   "member, user",
	"person, user":                          "member",
	"my, i, am, me":                         "current, authenticated",
	"git log, git history":                  "commit",
	"build":                                 "workflow, run",
	"ci, check run":                         "status",
	"output":                                "log",
	"hour, spent":                           "time",
	"container, image, registry":            "package",
	"ssh":                                   "public",
	"between":                               "compare",
	"upload":                                "attachment",
	"unwatch, unsubscribe":                  "subscription",
	"whoami, logged, signed":                "current, authenticated",
	"dependent, depend, blocker":            "dependency, block",
}
