# Prints the demo's orders as CSV, as they stood on `day` (1, 2 or 3) of March 2024.
function pick(id, salt, choices) {
    return (id * 7919 + salt * 104729) % 1000003 * 31 % 999983 % choices
}

BEGIN {
    split("Ada Brook Chen Dara Eli Femi Gus Hana", sellers, " ")
    print "OrderID,CustomerID,Seller,Status,Amount,Delivery"
    for (id = 1; id <= 200000 + 1500 * (day - 1); id++) {
        luck = pick(id, 1, 100)
        if (day >= 3 && luck == 99)
            continue
        status = day >= 2 && luck < 3 ? "shipped" : "open"
        delivery = 5 + pick(id, 2, 12)
        if (day >= 3 && (luck == 50 || id % 100000 == 7)) {
            status = "delayed"
            delivery += 7
        }
        printf "%d,%d,%s,%s,%d.%02d,2024-03-%02d\n", id, id % 50000, sellers[1 + pick(id, 3, 8)],
            status, 10 + pick(id, 4, 900), pick(id, 5, 100), delivery
    }
}
