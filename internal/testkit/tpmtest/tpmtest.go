// Package tpmtest opens credentials as a TPM does, with an endorsement key in memory. It is for tests that
// run without peers. The end-to-end tests use swtpm.
package tpmtest

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-tpm/legacy/tpm2"
	"github.com/google/go-tpm/tpmutil"
)

// TPM has an RSA-2048 endorsement key and one loaded object.
type TPM struct {
	EndorsementKey []byte // a TPM2B_PUBLIC
	EKHash         string // as a trust lists it
	ObjectName     []byte

	key *rsa.PrivateKey
}

// New makes a TPM with a new endorsement key.
func New(t testing.TB) *TPM {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(err)
	public, err := tpm2.Public{
		Type:       tpm2.AlgRSA,
		NameAlg:    tpm2.AlgSHA256,
		Attributes: tpm2.FlagStorageDefault,
		RSAParameters: &tpm2.RSAParams{
			Symmetric:  &tpm2.SymScheme{Alg: tpm2.AlgAES, KeyBits: 128, Mode: tpm2.AlgCFB},
			KeyBits:    2048,
			ModulusRaw: key.N.Bytes(),
		},
	}.Encode()
	check(err)
	sized, err := tpmutil.Pack(tpmutil.U16Bytes(public))
	check(err)
	der, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	check(err)
	hash, name := sha256.Sum256(der), sha256.Sum256(public)
	return &TPM{
		EndorsementKey: sized,
		EKHash:         hex.EncodeToString(hash[:]),
		ObjectName:     append([]byte{0, byte(tpm2.AlgSHA256)}, name[:]...),
		key:            key,
	}
}

// Activate returns the text in a credential file, as tpm2_activatecredential does.
func (m *TPM) Activate(file []byte) (string, error) {
	var magic, version uint32
	var blob, encryptedSeed, mac tpmutil.U16Bytes
	if _, err := tpmutil.Unpack(file, &magic, &version, &blob, &encryptedSeed); err != nil {
		return "", err
	}
	if magic != 0xBADCC0DE || version != 1 {
		return "", errors.New("this is no credential file")
	}
	seed, err := rsa.DecryptOAEP(sha256.New(), nil, m.key, encryptedSeed, []byte("IDENTITY\x00"))
	if err != nil {
		return "", err
	}
	rest := bytes.NewBuffer(blob)
	if err := tpmutil.UnpackBuf(rest, &mac); err != nil {
		return "", err
	}
	if err := m.checkIntegrity(seed, rest.Bytes(), mac); err != nil {
		return "", err
	}
	return m.decrypt(seed, rest.Bytes())
}

func (m *TPM) checkIntegrity(seed, encrypted, mac []byte) error {
	key, err := tpm2.KDFa(tpm2.AlgSHA256, seed, "INTEGRITY", nil, nil, 256)
	if err != nil {
		return err
	}
	expected := hmac.New(sha256.New, key)
	expected.Write(slices.Concat(encrypted, m.ObjectName))
	if !hmac.Equal(mac, expected.Sum(nil)) {
		return errors.New("the credential is for another object")
	}
	return nil
}

func (m *TPM) decrypt(seed, encrypted []byte) (string, error) {
	key, err := tpm2.KDFa(tpm2.AlgSHA256, seed, "STORAGE", m.ObjectName, nil, 128)
	if err != nil {
		return "", err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return "", err
	}
	sized := make([]byte, len(encrypted))
	//nolint:staticcheck // the TPM's specification prescribes CFB
	cipher.NewCFBDecrypter(block, make([]byte, aes.BlockSize)).XORKeyStream(sized, encrypted)
	var text tpmutil.U16Bytes
	_, err = tpmutil.Unpack(sized, &text)
	return string(text), err
}
