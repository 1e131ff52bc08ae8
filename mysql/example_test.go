package mysql_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/mysql"
)

func Example() {
	ctx := context.Background()
	db, err := mysql.Open(ctx, os.Getenv("DATABASE_URL")) // mysql://user:password@host:3306/shop
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()

	type User struct {
		Name      string
		LastLogin *time.Time // the column last_login, which may be NULL
	}
	users, err := doorlist.New(ctx, doorlist.Config[string, User]{Source: mysql.Table[string](db, "users", "email")})
	if err != nil {
		log.Print(err)
		return
	}
	defer users.Close()

	// Under the usual collations this finds ann@example.com, as SQL would.
	switch user, err := users.Get(ctx, "Ann@Example.com"); {
	case errors.Is(err, doorlist.ErrNotFound):
		fmt.Println("no such user")
	case err != nil:
		log.Print(err)
	default:
		fmt.Println(user.Name)
	}
}

// Triggers need no replication rights. An administrator installs them once, as
// "doorlist setup --feed triggers" does.
func ExampleWithTriggers() {
	ctx := context.Background()
	db, err := mysql.Open(ctx, os.Getenv("ADMIN_URL"), mysql.WithTriggers())
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()

	plan, err := db.PlanSetup(ctx, "users", "email")
	if err == nil {
		fmt.Println(plan.Notes) // what they will cost writers
		err = db.Apply(ctx, plan)
	}
	if err != nil {
		log.Print(err)
	}
}
