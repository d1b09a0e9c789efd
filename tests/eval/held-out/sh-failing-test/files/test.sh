got=$(sh add.sh 2 3)
[ "$got" = 5 ] || { echo "add.sh 2 3 gave $got, not 5"; exit 1; }
echo ok
