// Checks heads and proofs with Go's sumdb/note and sumdb/tlog, which share no code with pgwitness.
//
// It reads one JSON object from standard input, and exits 1 at the first thing that it refuses.
package main

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type input struct {
	Key string
	// The key's secret half, if Go is to be asked whether it can sign with it.
	SigningKey string `json:"signing_key"`
	// The hash of every record since signing started.
	Leaves      []string
	Checkpoints []string
	Receipts    []receipt
}

type receipt struct {
	Checkpoint string
	Statement  string
	Records    []struct {
		Index  int64
		Path   []tlog.Hash
		Record struct{ Hash string }
	}
	Extends []struct {
		Size int64
		Path []tlog.Hash
	}
}

// Go's own tree over the leaves.
type tree []tlog.Hash

func (t tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	var hashes []tlog.Hash
	for _, index := range indexes {
		if index >= int64(len(t)) {
			return nil, errors.New("a head is past the last leaf")
		}
		hashes = append(hashes, t[index])
	}
	return hashes, nil
}

func leafData(hash string) ([]byte, error) {
	return hex.DecodeString(strings.TrimPrefix(hash, "sha256:"))
}

func grow(leaves []string) (tree, error) {
	var grown tree
	for index, leaf := range leaves {
		data, err := leafData(leaf)
		if err != nil {
			return nil, err
		}
		hashes, err := tlog.StoredHashes(int64(index), data, grown)
		if err != nil {
			return nil, err
		}
		grown = append(grown, hashes...)
	}
	return grown, nil
}

// Returns what a checkpoint says, once it is signed and has the root that Go works out.
func open(checkpoint string, keys note.Verifiers, grown tree) (tlog.Tree, error) {
	opened, err := note.Open([]byte(checkpoint), keys)
	if err != nil {
		return tlog.Tree{}, err
	}
	lines := strings.Split(opened.Text, "\n")
	if len(lines) != 4 || lines[0] == "" {
		return tlog.Tree{}, errors.New("a checkpoint is not an origin, a size and a root")
	}
	size, err := strconv.ParseInt(lines[1], 10, 64)
	if err != nil {
		return tlog.Tree{}, err
	}
	root, err := tlog.TreeHash(size, grown)
	if err == nil && root.String() != lines[2] {
		err = fmt.Errorf("the root at size %d differs", size)
	}
	return tlog.Tree{N: size, Hash: root}, err
}

func checkReceipt(it receipt, keys note.Verifiers, grown tree) error {
	head, err := open(it.Checkpoint, keys, grown)
	if err != nil {
		return err
	}
	if _, err := note.Open([]byte(it.Statement), keys); err != nil {
		return err
	}
	for _, included := range it.Records {
		data, err := leafData(included.Record.Hash)
		if err != nil {
			return err
		}
		err = tlog.CheckRecord(included.Path, head.N, head.Hash, included.Index, tlog.RecordHash(data))
		if err != nil {
			return err
		}
	}
	for _, earlier := range it.Extends {
		root, err := tlog.TreeHash(earlier.Size, grown)
		if err != nil {
			return err
		}
		if err := tlog.CheckTree(earlier.Path, head.N, head.Hash, earlier.Size, root); err != nil {
			return err
		}
	}
	return nil
}

func checkSigningKey(text string, keys note.Verifiers) error {
	signer, err := note.NewSigner(text)
	if err != nil {
		return err
	}
	signed, err := note.Sign(&note.Note{Text: "text\n"}, signer)
	if err != nil {
		return err
	}
	_, err = note.Open(signed, keys)
	return err
}

func check(in input) error {
	verifier, err := note.NewVerifier(in.Key)
	if err != nil {
		return err
	}
	keys := note.VerifierList(verifier)
	grown, err := grow(in.Leaves)
	if err != nil {
		return err
	}
	for _, checkpoint := range in.Checkpoints {
		if _, err := open(checkpoint, keys, grown); err != nil {
			return err
		}
	}
	for _, it := range in.Receipts {
		if err := checkReceipt(it, keys, grown); err != nil {
			return err
		}
	}
	if in.SigningKey == "" {
		return nil
	}
	return checkSigningKey(in.SigningKey, keys)
}

func main() {
	var in input
	err := json.NewDecoder(os.Stdin).Decode(&in)
	if err == nil {
		err = check(in)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "refused:", err)
		os.Exit(1)
	}
	fmt.Printf("accepted %d heads and %d receipts\n", len(in.Checkpoints), len(in.Receipts))
}
