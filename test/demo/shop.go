package main

import (
	"context"

	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// What a source's script creates.
const (
	shopDatabase                = "shop"
	customers, products, orders = 2000, 200, 50000
)

var shopTables = []string{"customers", "products", "orders", "regulars"}

// A shop is a database and the session that keeps changing it.
type shop struct {
	source
	transactions atomic.Int64
	closing      atomic.Bool
	closed       chan struct{}
	err          error // why trade ended; read it once closed is
}

func openShop(server source) *shop {
	s := &shop{source: server, closed: make(chan struct{})}
	go s.trade()
	return s
}

func (s *shop) trade() {
	defer close(s.closed)
	for !s.closing.Load() {
		if _, s.err = s.db.Exec(randomTransaction()); s.err != nil {
			return
		}
		s.transactions.Add(1)
		time.Sleep(2 * time.Millisecond)
	}
}

func randomTransaction() string {
	customer, product, order := 1+rand.IntN(customers), 1+rand.IntN(products), 1+rand.IntN(orders)
	switch choice := rand.IntN(10); {
	case choice < 5:
		return fmt.Sprintf(`BEGIN;
			INSERT INTO orders (customer, product) VALUES (%d, %d);
			UPDATE products SET stock = stock - 1 WHERE id = %[2]d;
			COMMIT`, customer, product)
	case choice < 8:
		return fmt.Sprintf("UPDATE orders SET status = '%s' WHERE id = %d", []string{"paid", "shipped"}[choice%2], order)
	case choice < 9:
		return fmt.Sprintf("UPDATE customers SET city = 'Reykjavík' WHERE id = %d", customer)
	}
	return fmt.Sprintf("DELETE FROM orders WHERE id = %d", order)
}

// awaitTrade waits until n more transactions have committed.
func (s *shop) awaitTrade(ctx context.Context, n int64) error {
	for target := s.transactions.Load() + n; s.transactions.Load() < target; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.closed:
			return fmt.Errorf("the shop stopped trading: %w", s.err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// stopTrading returns how many transactions there were in all.
func (s *shop) stopTrading() (int64, error) {
	s.closing.Store(true)
	<-s.closed
	return s.transactions.Load(), s.err
}

func (s *shop) count(table string) (rows int, err error) {
	err = s.db.QueryRow("SELECT COUNT(*) FROM " + table).Scan(&rows)
	return rows, err
}

func (s *shop) close() {
	_, _ = s.stopTrading() // the story has reported any error that matters
	_ = s.db.Close()
}
