CREATE ROLE staff;
CREATE ROLE "Odd ""Name" LOGIN CREATEDB CONNECTION LIMIT 7 VALID UNTIL '2040-02-03' IN ROLE staff;
CREATE ROLE clerk LOGIN NOINHERIT PASSWORD 'secret';
GRANT staff TO clerk WITH ADMIN OPTION;
GRANT pg_monitor TO clerk;
ALTER ROLE clerk SET search_path = "$user", "Back Office", shop;
ALTER ROLE clerk SET work_mem = '5MB';
ALTER ROLE staff SET search_path = '';
COMMENT ON ROLE clerk IS 'serves customers';
