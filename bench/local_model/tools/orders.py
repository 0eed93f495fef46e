from hermes import tool

ORDERS = {
    1042: ("shipped", "DHL"),
    2077: ("delivered", "FedEx"),
    3315: ("delayed", "UPS"),
    4860: ("shipped", "EMS"),
    5521: ("delivered", "USPS"),
    6198: ("delayed", "TNT"),
    7403: ("shipped", "GLS"),
    8836: ("delivered", "DPD"),
}


@tool
def order_status(order_id: int) -> dict[str, str]:
    """Look up the status and the carrier of a customer's order.

    Args:
        order_id: The order's number.
    """
    if order_id not in ORDERS:
        raise ValueError(f"there is no order {order_id}")
    status, carrier = ORDERS[order_id]
    return {"status": status, "carrier": carrier}
