package mysql

import (
	"database/sql"
	"net"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/packet"
	sqldriver "github.com/go-sql-driver/mysql"
)

// No server of the tests has parsec, so this one plays the start of its login.
func TestAnUnknownLoginPluginIsNamed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		defer socket.Close()
		const header = "...."
		greeting := "\x0a11.8.2-MariaDB\x00" + "\x01\x00\x00\x00" + "saltsalt\x00" + "\x00\x82" + "\x2d\x02\x00" + "\x08\x00" + "\x15" +
			strings.Repeat("\x00", 10) + "saltsaltsalt\x00" + "mysql_native_password\x00"
		conn := packet.NewConn(socket)
		for _, message := range []string{greeting, "\xfeparsec\x00" + strings.Repeat("n", 32)} {
			_ = conn.WritePacket([]byte(header + message)) // a failure shows in the client's error
			_, _ = conn.ReadPacket()
		}
	}()
	s := &server{mariadb: true, config: &sqldriver.Config{Net: "tcp", Addr: listener.Addr().String(), User: "ann", Passwd: "secret"}}
	_, err = s.connect(t.Context(), nil, "")
	closed, _ := sql.Open("mysql", "") // so that the account is named by the URL's user
	closed.Close()
	s.admin = anyRolePool{closed}
	if detail, fix, _ := s.loginAdvice(t.Context(), err); !strings.Contains(detail, "parsec") || !strings.Contains(fix, "ALTER USER `ann` IDENTIFIED VIA ed25519") {
		t.Errorf("%v was explained as %q, with the fix %q", err, detail, fix)
	}
}
