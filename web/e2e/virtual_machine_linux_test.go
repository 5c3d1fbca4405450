package e2e

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

var kernelFolder = flag.String("kernel", "", "an unpacked Debian kernel package, with which QEMU boots systemd")

// trialUnit runs the test's script once systemd has booted, and then ends the machine.
const trialUnit = `[Unit]
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
Type=oneshot
WorkingDirectory=/opt/clone
ExecStart=/bin/bash -c 'bash -e /opt/script 2>&1 | cat >/dev/ttyS1'
`

// firstProcess moves to a root that systemd can bind, and mounts the host's folders, which QEMU shares read-only.
const firstProcess = `#!/busybox sh
set -e
for module in /modules/*; do /busybox insmod $module; done
/busybox mount -t tmpfs -o mode=755 root /new
/busybox cp -a /machine/. /new
/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 usr /new/usr
/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 node /new/opt/node_modules
/busybox mount -t tmpfs -o mode=755 bin /new/usr/local/bin
exec /busybox switch_root /new /usr/lib/systemd/systemd --unit=trial.service
`

// bootImage packs a machine that has only this one's /usr, and a clone's docs and binary.
const bootImage = `
mkdir modules new
cp "$(command -v busybox)" .
order=10
for module in virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci netfs fscache 9pnet 9pnet_virtio 9p; do
  order=$((order + 1))
  find "$KERNEL" -name $module.ko -exec cp {} modules/$order.ko ';'
done
cd machine
mkdir -p usr var srv home dev proc sys run tmp opt/clone/docs opt/node_modules
for folder in bin sbin lib lib64; do ln -s usr/$folder $folder; done
cp -a /etc/alternatives /etc/pam.d /etc/security /etc/login.defs etc/
echo root:x:0:0::/root:/bin/sh >etc/passwd; echo root:x:0: >etc/group; echo 'root:*:1::::::' >etc/shadow
echo 'root ALL=(ALL) ALL' >etc/sudoers; echo trial >etc/hostname; echo '127.0.0.1 localhost trial' >etc/hosts
echo 0123456789abcdef0123456789abcdef >etc/machine-id
cp "$BINARY" opt/clone/behalf; cp "$UNIT" opt/clone/docs/
chmod -R go+rX .; chmod +x ../init
cd ..
find . | busybox cpio -o -H newc -R 0:0 >../initrd`

// underSystemd runs a script as root in an emulated machine with no network, whose first process is the real systemd.
// A container would be quicker, but its systemd would be root on this machine's kernel.
func underSystemd(t *testing.T, script string) string {
	t.Helper()
	if *kernelFolder == "" {
		t.Skip("needs -kernel")
	}
	needPrograms(t, "qemu-system-x86_64", "busybox", "sudo", "curl", "/usr/bin/node", "/usr/lib/systemd/systemd")
	kernels, err := filepath.Glob(filepath.Join(*kernelFolder, "boot/vmlinuz*"))
	Must(t, err)
	Equal(t, "kernels in -kernel", len(kernels), 1)
	folder := t.TempDir()
	packBootImage(t, folder, script)

	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	defer cancel()
	const shared = "local,security_model=none,readonly=on,multidevs=remap,"
	boot := exec.CommandContext(ctx, "qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "2G",
		"-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio", "-serial", "file:output",
		"-kernel", kernels[0], "-initrd", "initrd", "-append", "console=ttyS0 quiet panic=-1",
		"-virtfs", shared+"mount_tag=usr,path=/usr", "-virtfs", shared+"mount_tag=node,path="+nodeFile(t, ""))
	boot.Dir = folder
	console, bootErr := boot.CombinedOutput()
	printed, err := os.ReadFile(filepath.Join(folder, "output"))
	output := strings.ReplaceAll(string(printed), "\r", "")
	if !strings.HasSuffix(output, "the script ended\n") {
		t.Fatalf("%v, %v: %s\n%s", bootErr, err, console, output)
	}
	return output
}

// packBootImage writes the file initrd into the folder.
func packBootImage(t *testing.T, folder, script string) {
	t.Helper()
	image := filepath.Join(folder, "image")
	for name, content := range map[string]string{
		"init": firstProcess, "machine/etc/systemd/system/trial.service": trialUnit, "machine/opt/script": script,
	} {
		path := filepath.Join(image, name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	unit, err := filepath.Abs("../../docs/behalf.service")
	Must(t, err)
	pack := exec.CommandContext(t.Context(), "sh", "-ec", bootImage)
	pack.Dir = image
	pack.Env = append(os.Environ(), "KERNEL="+*kernelFolder, "BINARY="+install(t).binary, "UNIT="+unit)
	if output, err := pack.CombinedOutput(); err != nil {
		t.Fatal(string(output), err)
	}
}
