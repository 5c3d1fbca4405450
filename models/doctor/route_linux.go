package doctor

import (
	"slices"
	"syscall"
)

// hasNoRoute asks for every routing table, since a VPN may keep the default route in one of its own.
func hasNoRoute() bool {
	table, err := syscall.NetlinkRIB(syscall.RTM_GETROUTE, syscall.AF_UNSPEC)
	if err != nil {
		return false
	}
	routes, err := syscall.ParseNetlinkMessage(table)
	return err == nil && !slices.ContainsFunc(routes, isDefaultRoute)
}

// isDefaultRoute also takes the halves into which a VPN splits one, and IPv6's 2000::/3.
func isDefaultRoute(route syscall.NetlinkMessage) bool {
	const prefixLength, routeType = 1, 7 // places in struct rtmsg
	return route.Header.Type == syscall.RTM_NEWROUTE && len(route.Data) >= syscall.SizeofRtMsg &&
		route.Data[prefixLength] <= 3 && route.Data[routeType] == syscall.RTN_UNICAST
}
