package org.hibernate.agroal.internal;

/** Debezium's JDBC sink takes the name of its default pool from this class. Deliver gives it another pool, so the name is all that it needs. */
public class AgroalConnectionProvider {}
