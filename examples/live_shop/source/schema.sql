CREATE TABLE baskets (id integer PRIMARY KEY, cents integer NOT NULL);
CREATE TABLE purchases (id integer NOT NULL, buyer_id numeric NOT NULL, cents integer NOT NULL);
