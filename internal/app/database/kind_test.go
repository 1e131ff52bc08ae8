package database

import "testing"

func TestKindOf(t *testing.T) {
	for want, urls := range map[string][]string{
		"mysql": {
			"mysql://ann@db/shop", "mariadb://ann@db/shop", "mysql2://ann@db/shop", "mysql+pymysql://ann@db/shop", "jdbc:mysql://db/shop",
			"jdbc:mariadb://db/shop", "ann:a=b@tcp(db)/shop?parseTime=True", "postgres:pw@unix(/run/my.sock)/shop", "ann:pw@/shop", "ann@/shop",
		},
		"postgres": {
			"postgres://ann@db/shop", "postgresql://ann@/shop?host=/run", "postgresql+psycopg2://ann@db/shop", "jdbc:postgresql://db/shop",
			"host=db dbname=shop", " user = ann password=a@/b",
		},
		"sqlite": {"sqlite:shop.db", "sqlite:a@/shop.db"},
		"":       {"", "shop.db", "oracle://ann:pw@/shop", "jdbc:sqlserver://db;user=ann", "ann:pw@db/shop"},
	} {
		for _, url := range urls {
			if got := kindOf(url); got != want {
				t.Errorf("%q is taken for %q, want %q", url, got, want)
			}
		}
	}
}
