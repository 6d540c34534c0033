-- For psql, on a new server: a database and an ordinary role each for Toolplane and OpenFGA.
\getenv toolplane_password POSTGRES_TOOLPLANE_PASSWORD
\getenv openfga_password POSTGRES_OPENFGA_PASSWORD
create role toolplane login password :'toolplane_password';
create role openfga login password :'openfga_password';
create database toolplane owner toolplane;
create database openfga owner openfga;
revoke all on database toolplane, openfga from public;
