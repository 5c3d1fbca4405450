package secrets

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"

	"golang.org/x/crypto/argon2"
)

// argonCost is stored with each hash, so it can rise without locking anyone out.
type argonCost struct {
	memoryKiB, passes uint32
	lanes             uint8
}

const costFormat = "m=%d,t=%d,p=%d"

var (
	currentCost = argonCost{memoryKiB: 19 * 1024, passes: 2, lanes: 1}
	// hashing bounds the memory that a flood of sign-ins can take.
	hashing = make(chan struct{}, 2)
)

func (c argonCost) hash(password string, salt []byte) []byte {
	hashing <- struct{}{}
	defer func() { <-hashing }()
	return argon2.IDKey([]byte(password), salt, c.passes, c.memoryKiB, c.lanes, 32)
}

// HashPassword returns the password's argon2id hash in PHC form.
func HashPassword(password string) string {
	salt := make([]byte, 16)
	rand.Read(salt)
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf("$argon2id$v=%d$"+costFormat+"$%s$%s", argon2.Version,
		currentCost.memoryKiB, currentCost.passes, currentCost.lanes, encode(salt), encode(currentCost.hash(password, salt)))
}

// CheckPassword reports whether the password matches the hash. An empty hash
// matches nothing but takes as long, so timing does not reveal who has an account.
func CheckPassword(hash, password string) bool {
	parts := strings.Split(hash, "$")
	if len(parts) != 6 {
		currentCost.hash(password, nil)
		return false
	}
	var cost argonCost
	_, costErr := fmt.Sscanf(parts[3], costFormat, &cost.memoryKiB, &cost.passes, &cost.lanes)
	salt, saltErr := base64.RawStdEncoding.DecodeString(parts[4])
	want, wantErr := base64.RawStdEncoding.DecodeString(parts[5])
	return costErr == nil && saltErr == nil && wantErr == nil && subtle.ConstantTimeCompare(cost.hash(password, salt), want) == 1
}
