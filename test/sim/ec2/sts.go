package ec2

import (
	"encoding/xml"
	"errors"
	"net/http"

	"externalip.dev/operator/internal/cloudmodel"
)

const getCallerIdentity = "GetCallerIdentity"

// serveIdentity is the one action of STS, whose replies have other shapes and codes than EC2's.
func (s *Simulator) serveIdentity(caller string, w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", "text/xml")
	if !hasOurKey(request) {
		writeSTSError(w, http.StatusForbidden, "InvalidClientTokenId", "The request's security token is invalid.")
		return
	}
	if request.Form.Get("Version") != "2011-06-15" {
		writeSTSError(w, http.StatusBadRequest, "InvalidAction", "The action is not valid for this version.")
		return
	}
	account := new(string)
	call := cloudmodel.Call{Caller: caller, Action: getCallerIdentity, Operation: cloudmodel.OpRead}
	err := s.Account.Serve(call, cloudmodel.Bucket{Name: getCallerIdentity}, func(tx *cloudmodel.Tx) error {
		*account = tx.Identity()
		return nil
	})
	switch {
	case err == nil:
		_ = xml.NewEncoder(w).Encode(struct {
			XMLName xml.Name `xml:"https://sts.amazonaws.com/doc/2011-06-15/ GetCallerIdentityResponse"`
			Account string   `xml:"GetCallerIdentityResult>Account"`
		}{Account: *account})
	case errors.Is(err, cloudmodel.ErrNoReply):
		panic(http.ErrAbortHandler)
	case errors.Is(err, cloudmodel.ErrThrottled):
		writeSTSError(w, http.StatusBadRequest, "Throttling", "Rate exceeded.")
	case errors.Is(err, cloudmodel.ErrDenied):
		writeSTSError(w, http.StatusForbidden, "AccessDenied", "Access is denied.")
	default:
		writeSTSError(w, http.StatusInternalServerError, "InternalFailure", "An internal error has occurred.")
	}
}

func writeSTSError(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(struct {
		XMLName xml.Name `xml:"ErrorResponse"`
		Error   cloudmodel.Refusal
	}{Error: cloudmodel.Refusal{Code: code, Message: message}})
}
