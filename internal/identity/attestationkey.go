package identity

import (
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"

	"github.com/google/go-tpm/legacy/tpm2"

	"kindling/internal/machine"
	"kindling/internal/refusal"
)

const maxPublic = 1024

var errUnreadableKey = refusal.New(refusal.InvalidRequest,
	"public must be an RSA or ECC key as a TPM2B_PUBLIC or TPMT_PUBLIC of at most %d bytes, "+
		"as `tpm2_createak --public` writes it", maxPublic)

// ParseAttestationKey accepts a restricted signing key that cannot leave its TPM. It checks only what
// the key says of itself. That does not prove that a TPM holds it, so this is no proof.
func ParseAttestationKey(data []byte) (machine.AttestationKey, error) {
	data = withoutSizePrefix(data)
	if len(data) > maxPublic {
		return machine.AttestationKey{}, errUnreadableKey
	}
	public, err := tpm2.DecodePublic(data)
	if err != nil {
		return machine.AttestationKey{}, errUnreadableKey
	}
	const required = tpm2.FlagSign | tpm2.FlagRestricted | tpm2.FlagFixedTPM
	if public.Attributes&(required|tpm2.FlagDecrypt) != required {
		return machine.AttestationKey{}, refusal.New(refusal.InvalidRequest,
			"an attestation key has the attributes sign, restricted and fixedtpm, and not decrypt: "+
				"make one with tpm2_createak")
	}
	key, err := public.Key()
	if err != nil {
		return machine.AttestationKey{}, errUnreadableKey
	}
	if k, ok := key.(*rsa.PublicKey); ok && k.N.BitLen() < 2048 {
		return machine.AttestationKey{}, refusal.New(refusal.InvalidRequest,
			"an RSA attestation key has at least 2048 bits")
	}
	der, err := x509.MarshalPKIXPublicKey(key) // which refuses a point that is not on its curve
	if err != nil {
		return machine.AttestationKey{}, errUnreadableKey
	}
	sum := sha256.Sum256(der)
	return machine.AttestationKey{
		PEM:         string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})),
		Fingerprint: "sha256:" + hex.EncodeToString(sum[:]),
		Public:      data,
	}, nil
}

// withoutSizePrefix drops the size with which a TPM2B begins, if data has one.
func withoutSizePrefix(data []byte) []byte {
	if len(data) > 2 && int(binary.BigEndian.Uint16(data)) == len(data)-2 {
		return data[2:]
	}
	return data
}
